/* Walks a stack from outside the target, by reading its memory. The result holds only if the thread
 * has not run meanwhile. */
#pragma once

#include "capture/weave.h"
#include "host/walker.h"

struct remote;

/* NULL if the instance's VM cannot be walked so. `names` must outlive it. */
struct remote *remote_open(struct names *names, unsigned depth);

/* The address of the VM's own record of the thread, or 0. */
uint64_t remote_state(struct remote *remote, struct thread_ref thread);

/* `caller` is the stack that goes on outside this one, or NULL. */
struct walked remote_walk(struct remote *remote, struct thread_ref thread,
			  const struct stack *caller);

void remote_close(struct remote *remote);
