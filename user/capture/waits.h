/* Samples the threads that are not running, for `stacks --wall`, and names them for --threads. A
 * sample stands for as much time as one of the CPU clock does. */
#pragma once

#include "capture/roster.h"

/* Zeroed does nothing. */
struct waits {
	struct roster roster;
	uint64_t looked_at, next_look;
	uint64_t slow_ns; /* if not 0, the time between looks */
};

/* Call waits_free() also on failure. */
int waits_init(struct waits *waits, struct names *names, struct error *err);

/* Adds samples to `rec` if they are due, at `rate` a second. Returns when to call it again. */
uint64_t waits_step(struct waits *waits, unsigned rate, uint64_t now, struct recording *rec);

/* Counts as lost the time that is known, but whose stack never kept still. */
void waits_finish(struct waits *waits, struct recording *rec);

/* Looks now, if looks are slow and the rows are of a thread that none has seen. */
void waits_meet_threads(struct waits *waits, const struct rows *rows);

/* NULL if the thread came and went between two looks. */
const char *waits_thread_name(const struct waits *waits, uint32_t tid);

void waits_free(struct waits *waits);
