/* One loaded BPF object, and the readers of the processes that it serves. A sampler serves every
 * process of a build, each in a slot of its own. Probes that trap serve one: their budget, shadow
 * stacks and batches are kept for the whole object. */
#pragma once

#include "base/events.h"
#include "capture/reader.h"

struct pool;

/* Zeroed is empty. */
struct pools {
	VEC(struct pool *) all;
};

/* Gives the reader a slot, and its probes; loads those unless some fit. `plan` has the instance's
 * config. `wake` is set off when the ring fills. NULL on failure. */
struct pool *pool_join(struct pools *pools, struct reader *reader, const struct plan *plan,
		       const struct kernel *kernel, struct event *wake, struct error *err);

/* No program may run for its process any more. */
void pool_leave(struct pool *pool, const struct reader *reader);

/* Hands each reader its counts, unless that has been done after `since`. */
void pool_read(struct pool *pool, uint64_t since);

/* Takes in records, starts a generation where one is due, and unloads what has long been idle. */
void pools_step(struct pools *pools, uint64_t now);

/* The kernel memory of their maps that the tracer's resident size does not include. */
uint64_t pools_kernel_bytes(const struct pools *pools);

/* The same for every session of this process, as it was at loading. */
uint64_t pools_loaded_bytes(void);

void pools_free(struct pools *pools);
