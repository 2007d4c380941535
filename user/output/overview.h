/* A first look at a target: what its recordings say about why it is slow, on one screen. */
#pragma once

#include "output/format.h"

struct overview {
	/* `stacks` by thread and state; or `calls`, for a VM that gives no stacks. */
	const struct recording *profile;
	const struct recording *exits; /* NULL if they were not counted */
	const char *no_exits;	       /* why not, or NULL if the VM has none */
	const char *target_flags;      /* as a shell takes them: "-p 4242" */
	double cpus; /* the target's CPU time over wall time; negative if unknown */
	unsigned untraced_children;
	bool reads_waits; /* a waiting thread's stack can be read */
};

/* The threads' time, in samples. A thread that did little but wait in one place is no part of it,
 * unless all did: else a pool's spare threads would outweigh the one that works. */
struct thread_time {
	double by_activity[ACTIVITY_COUNT], total;
	unsigned threads, idle_threads;
	bool is_stuck;		   /* no thread moved */
	const struct row *an_idle; /* of the oldest idle thread, or NULL */
	struct rows rows;	   /* of the threads that count */
};

struct thread_time overview_thread_time(const struct recording *profile);

/* What to multiply a row's count by: the governor thins out running samples, and not waiting ones.
 */
double overview_weight(const struct recording *profile, enum activity activity);

void overview_write(FILE *out, const struct overview *overview,
		    const struct render_options *options);
