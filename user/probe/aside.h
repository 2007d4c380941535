/* Runs a function in a process beside the tracer, which shares its memory and its descriptors but
 * not its fate: what stops or kills the tracer does not reach it, so it can finish what it began.
 *
 * The tracer may be stopped with any lock held. So the function takes none: no malloc, no streams,
 * no struct error. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct aside {
	void (*run)(void *context);
	/* On a thread of the tracer, once the process is gone. `code` is a negative errno if it
	 * could not be made, or -EINTR if it was killed. */
	void (*after)(void *context, int code);
	void *context;
};

/* 0, or a negative errno, and then nothing is called. exit() waits for the process. */
int aside_start(const struct aside *aside);

/* The function must wait only here, for either descriptor, and return soon once this is false:
 * the tracer is exiting or dead. */
bool aside_wait(struct pollfd fds[2], uint64_t timeout_ns);

/* A child that shares the caller's memory, has all signals blocked, and that only a wait with
 * __WCLONE sees. Its PID, or a negative errno. */
pid_t aside_clone(int (*run)(void *), void *context, void *stack_end, int flags);
