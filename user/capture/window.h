/* Opens and closes a plan's probes as the governor says, and keeps account of the time that they
 * covered and cost. */
#pragma once

#include "capture/governor.h"
#include "probe/links.h"

struct window {
	/* Set by the caller. */
	const struct plan *plan;
	struct module *module; /* the VM's */
	struct probes *probes;
	const struct process *proc;

	link_list sites, clocks;
	struct governor governor;
	struct trap_cost cost;
	struct cpu_times times; /* the target's, at `timed_at` */
	uint64_t timed_at;
	int drained; /* while the governor is draining: readable once the traps are gone */
	uint32_t number;
	bool live, stopped;
	uint64_t spent_before; /* by calibration */
	uint64_t reported_covered_ns, reported_spent_ns;
	uint64_t children_checked_at, children_seen;
	struct error failure; /* of attaching again; the message is empty if there was none */
};

/* Calibrates, and opens the first window. `budget` is a share of time, or 0. */
int window_start(struct window *window, double budget, unsigned rate, struct error *err);

/* Follows the governor. Returns the time at which it next needs to, unless BPF wakes us first. */
uint64_t window_step(struct window *window);

/* Call before the loader is away for a while: closes the probes if they would overspend by then. */
void window_pause(struct window *window);

/* A forked child inherits the traps and raised semaphores. This rids any new child of them. */
void window_free_children(struct window *window, uint64_t now);

/* Batched events later than now will be ignored. Returns now, in the events' unit. */
uint64_t window_mark_end(struct window *window);

/* Closes the last window. */
void window_stop(struct window *window);

/* Adds the time spent since the last call. If the probes were closed for some of it, marks `rec` as
 * an estimate and lowers its covered time. */
void window_collect(struct window *window, struct recording *rec);

void window_free(struct window *window);
