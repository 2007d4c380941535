/* One plan running against one program of one process: its probes, its governor, and the readers
 * of its maps. */
#pragma once

#include "capture/options.h"
#include "probe/kernel.h"

struct tracee;

/* How the tracer came to the program, which decides whether its first events were seen. */
enum arrival {
	ARRIVAL_ATTACHED, /* the window starts now */
	ARRIVAL_LAUNCHED, /* it has not started yet */
	ARRIVAL_LATE,	  /* it started inside the window, before its probes */
};

/* Plans, loads and attaches. Takes over `target`, also on failure; `proc` and `options` must
 * outlive the tracee. -ENODEV means that the target holds no VM. */
int tracee_open(struct tracee **tracee, struct target *target, const struct process *proc,
		enum arrival arrival, const struct capture_options *options,
		const struct kernel *kernel, struct symbols *symbols, struct error *err);
void tracee_close(struct tracee *tracee);

const struct plan *tracee_plan(const struct tracee *tracee);

/* Readable when tracee_step() should be called early. */
int tracee_fd(const struct tracee *tracee);

/* Does what is due, and returns the time at which to call it again. */
uint64_t tracee_step(struct tracee *tracee, uint64_t now);

/* Ends the window. Nothing that happens later is counted. */
void tracee_stop(struct tracee *tracee);

/* Adds what has been seen since the last call to `rec`, whose command and symbols are set. */
void tracee_collect(struct tracee *tracee, struct recording *rec);

uint64_t tracee_kernel_bytes(const struct tracee *tracee);
