/* A CPU clock on each thread of a process, which runs a sampler at each tick. Threads that start
 * later inherit it, and child processes do not. */
#pragma once

#include "probe/probes.h"

/* Zeroed is empty. */
typedef VEC(int) clock_list;

/* Fails, with the cure, on a kernel that a sampler could hang. */
int clocks_check(struct error *err);

/* Adds to the list; on failure the caller closes it. */
int clocks_open(clock_list *clocks, int program, const struct process *proc, uint64_t period_ns,
		struct error *err);
void clocks_close(clock_list *clocks);

/* For a negative errno from opening a clock. */
int clocks_explain(int code, pid_t pid, struct error *err);
