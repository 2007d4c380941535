/* On the host a sampler takes the one tick that it is given: there is no clock and no budget. */
#pragma once

#include_next "bpf/core/sample.h"

#undef SAMPLER
#define SAMPLER(name)                            \
	static void name##_tick(struct work *w); \
	int name(void *ctx)                      \
	{                                        \
		struct work *w = work_claim();   \
		w->weight = 1;                   \
		name##_tick(w);                  \
		return 0;                        \
	}                                        \
	static void name##_tick(struct work *w)
