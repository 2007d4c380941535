/* One plan running against one program of one process: its probes, its governor and its reader. */
#pragma once

#include "capture/tracer.h"

struct tracee;

/* How the tracer came to the program, which decides whether its first events were seen. */
enum arrival {
	ARRIVAL_ATTACHED, /* the report starts now */
	ARRIVAL_LAUNCHED, /* it has not started yet */
	ARRIVAL_LATE,	  /* it started during the report, before its probes */
};

/* Plans, loads and attaches. Takes over `target`, also on failure; `proc` and `tracer` must outlive
 * the tracee. `account` is set to that of the VM, even if it is refused. */
enum fit tracee_open(struct tracee **tracee, struct account **account, struct target *target,
		     const struct process *proc, enum arrival arrival, struct tracer *tracer,
		     struct error *err);
void tracee_close(struct tracee *tracee);

const struct instance *tracee_instance(const struct tracee *tracee);

/* Whether the VM ran before its probes were in place, during the report. */
bool tracee_came_late(const struct tracee *tracee);

/* Whether it must make way for a new tracee, though the process runs the same program. */
bool tracee_is_outdated(const struct tracee *tracee);

/* Does what is due, and returns the time at which to call it again. */
uint64_t tracee_step(struct tracee *tracee, uint64_t now);

/* Nothing that happens later is counted. */
void tracee_stop(struct tracee *tracee);

/* Adds what has been seen since the last call to its account. The counts are those of a moment
 * after `since`. */
void tracee_collect(struct tracee *tracee, uint64_t since);
