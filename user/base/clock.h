/* The two clocks in use: CLOCK_MONOTONIC, which BPF reads too, and the CPU's own counter. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/arch/ticks.h"

#define NS_PER_MS 1000000ULL
#define NS_PER_SECOND 1000000000ULL

static inline uint64_t clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

/* The CPU time of the calling thread. */
uint64_t clock_thread_ns(void);

/* The wall clock's reading at a time that clock_ns() gave. */
uint64_t clock_unix_ns(uint64_t ns);

/* One moment on both clocks. Two of them give the counter's rate. */
struct clock_pair {
	uint64_t ns, ticks;
};

struct clock_pair clock_pair_now(void);

/* Nanoseconds per tick, measured from `since` to now. Waits until that is 2 ms. */
double clock_ns_per_tick(struct clock_pair since);
