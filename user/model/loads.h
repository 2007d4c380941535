/* How much of each of the governor's windows the target spent in probes. */
#pragma once

#include <stdint.h>

/* Zeroed has seen no window. */
struct loads {
	uint64_t windows;
	double sum, squares; /* of those shares */
};

static inline void loads_add(struct loads *into, struct loads more)
{
	into->windows += more.windows;
	into->sum += more.sum;
	into->squares += more.squares;
}
