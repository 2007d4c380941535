/* What a keeper does in its own process: it attaches and detaches as the governor says. All of it
 * obeys the rules of probe/aside.h. */
#pragma once

#include "capture/governor.h"
#include "capture/keeper.h"
#include "capture/vitals.h"

/* The caller sets `job` and `tracer_seen_at`, and zeroes the rest. */
struct duty {
	struct keeper_job job;
	_Atomic uint64_t tracer_seen_at;
	bool finishing; /* no window is to open any more */
	struct keeper_account account;

	pid_t anchor; /* the thread that the probes are bound to */
	struct governor governor;
	uint32_t windows;
	struct cpu_times times; /* the target's, at `timed_at` */
	uint64_t timed_at;
	uint64_t children_checked_at, children_seen;
};

/* Calibrates, and opens the first window. */
void duty_begin(struct duty *duty);

/* Follows the governor, and updates the account. Returns how many nanoseconds may pass until the
 * next call, unless BPF raises the alarm first. */
uint64_t duty_step(struct duty *duty);

void duty_close(struct duty *duty);

/* Waits until every link is gone. It uses nothing of the job's but the links. */
void duty_end(struct duty *duty);
