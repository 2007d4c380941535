/* Holds the tracer's own CPU time and memory under their limits, by turning commands off for a
 * while: `calls` first, then `ops`, `exits`, and the sampler last. */
#pragma once

#include "serve/target.h"

/* Zeroed starts at the first look. */
struct limits {
	uint64_t looked_at, cpu_ns;
	double debt_ns; /* CPU time beyond the limit; negative is credit */
};

/* That of this process and of its keepers. It never falls. */
uint64_t limits_cpu_ns(void);

/* To be called about once a second. It turns one command off, or on again, at most. */
void limits_keep(struct limits *limits, struct served *targets, size_t count, uint64_t now);
