/* Stops a thread of one of our own workloads with ptrace, to save a scene. The tracer itself never
 * does that. Any failure ends the program. */
#pragma once

#include "proc/process.h"
#include "host/helpers.h"

struct breakpoint {
	uint64_t address;
	uint32_t original;
};

struct catcher {
	const struct process *proc;
	pid_list threads;
	VEC(struct breakpoint) breakpoints;
	pid_t stopped; /* the thread that is held, or 0 */
};

/* Holds a thread wherever it is. */
void catch_thread(struct catcher *catcher, pid_t tid, struct hit *hit);

/* Sets the breakpoints, whose addresses the caller has filled in, for every thread. */
void catch_arm(struct catcher *catcher);

/* Holds the next thread that comes to a breakpoint, and gives that one's index. */
size_t catch_hit(struct catcher *catcher, struct hit *hit);

/* Removes the breakpoints and lets every thread go on. */
void catch_release(struct catcher *catcher);
