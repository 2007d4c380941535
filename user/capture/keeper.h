/* Opens and closes one target's probes as the governor says. It runs aside (probe/aside.h), so the
 * budget holds while the tracer is busy, blocked or suspended. When the tracer exits or dies, the
 * keeper closes the probes and ends. */
#pragma once

#include "model/loads.h"
#include "probe/calibrate.h"

struct keeper;

/* The keeper takes over the links. The rest must last until keeper_free(). */
struct keeper_job {
	struct probes *probes;
	const struct process *proc;
	struct links *sites, *calibration;
	struct links *sweep; /* the same sites again, to rid forked children of them; or NULL */
	double budget;	     /* a share of time, or 0 */
	bool follows_children;
	uint64_t (*event_time)(void);
};

/* For a job that no keeper was given. */
void keeper_job_free(const struct keeper_job *job);

/* Since the start. */
struct keeper_account {
	struct loads loads;
	struct trap_cost cost;
	uint64_t covered_ns;
	uint64_t calibration_ns; /* the part of BPF's total that is not the target's */
	uint64_t unseen_ns;	 /* what the target spent beyond that total */
	uint32_t window;	 /* the number of the open one, or 0 */
	bool has_closed;
	int failure; /* a negative errno: the probes could not be opened again */
};

enum keeper_order {
	KEEPER_REPORT,
	KEEPER_FINISH, /* open no more windows */
	KEEPER_STOP,   /* close this one, and end; the account stays that of the window */
};

/* Calibrates, and opens the first window. NULL on failure. */
struct keeper *keeper_start(const struct keeper_job *job, struct error *err);

/* Waits until it has obeyed. The account is valid until the next call. */
const struct keeper_account *keeper_ask(struct keeper *keeper, enum keeper_order order);

/* Tells it that the tracer is still at work, and will see to new children itself. */
void keeper_reassure(struct keeper *keeper, uint64_t now);

/* Stops it. The kernel may still be taking the links down, which only exit() waits for. */
void keeper_free(struct keeper *keeper);
