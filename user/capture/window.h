/* The time in which a plan's probes and clocks are attached, with an account of what they covered
 * and cost. A keeper looks after the probes. */
#pragma once

#include "capture/keeper.h"
#include "capture/sampling.h"

struct window {
	/* Set by the caller. */
	const struct plan *plan;
	struct module *module; /* the VM's */
	struct probes *probes;
	int slot; /* -1 if the probes serve one process */
	const struct process *proc;
	bool follows_children;

	struct keeper *keeper;	       /* NULL if the plan has no sites */
	struct keeper_account account; /* as of the last call below */
	struct sampling sampling;
	uint64_t reported_covered_ns, reported_spent_ns;
	struct loads reported_loads;
};

/* Calibrates, and attaches. `budget` is a share of time, or 0. */
int window_start(struct window *window, double budget, unsigned rate, struct error *err);

/* Tells the keeper that the tracer is at work. The budget does not depend on that. */
void window_reassure(struct window *window, uint64_t now);

/* Batched events later than now will be ignored. Returns now, in the events' unit. */
uint64_t window_mark_end(struct window *window);

/* Detaches. Once it returns, nothing more is counted. */
void window_stop(struct window *window);

/* Adds the time spent since the last call. If the probes were closed for some of it, or ticks were
 * missed, marks `rec` as an estimate and lowers its covered time. Sets a sampler's rate. */
void window_collect(struct window *window, struct recording *rec);

void window_free(struct window *window);
