/* The clocks of a sampler: a rate that the budget can pay for, faster ticks while threads are too
 * short-lived for that rate, and an account of the CPU time that got no tick. bpf/core/sample.h
 * holds the samples themselves to the budget. */
#pragma once

#include "probe/clocks.h"

/* The process's CPU time, and how much of it the ticks stood for. */
struct ticked {
	uint64_t used_ns, ticked_ns;
};

struct sampling {
	/* Set by the caller. */
	const struct plan *plan;
	struct probes *probes;
	int slot; /* -1 if the probes serve one process */
	const struct process *proc;
	unsigned asked_rate;

	unsigned rate;
	double budget;
	uint64_t period_ns, fastest_ns; /* of the clocks as a rule, and at the least */
	clock_list clocks;
	clockid_t cpu_clock;
	struct ticked latest, judged, reported;
	uint64_t hasty_until;
	struct error failure; /* of replacing the clocks; the message is empty if there was none */
};

/* `budget` is a share of time, or 0. */
int sampling_start(struct sampling *sampling, double budget, struct error *err);

#define SAMPLING_LOOK_NS (40 * NS_PER_MS)

/* To be called about that often. False if there is no need. */
bool sampling_look(struct sampling *sampling, uint64_t now);

/* What its ticks have cost the process. */
uint64_t sampling_spent_ns(const struct sampling *sampling);

/* Sets the rate, and adds the ticks that have been missed since the last call. */
void sampling_collect(struct sampling *sampling, struct recording *rec);

void sampling_stop(struct sampling *sampling);
