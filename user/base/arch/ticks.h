/* The counter by which the SDK stamps its events. */
#pragma once

#include <stdint.h>

static inline uint64_t clock_ticks(void)
{
#ifdef __aarch64__
	uint64_t ticks;

	__asm__ __volatile__("isb; mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
#else
	return __builtin_ia32_rdtsc();
#endif
}
