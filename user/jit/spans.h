/* Address ranges over time. Where they overlap, the latest that had begun wins. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/mem.h"

#define SPAN_NOTHING UINT32_MAX

struct span {
	uint64_t first, last; /* inclusive */
	uint64_t time;
	uint32_t value;	   /* the caller's, or SPAN_NOTHING where code has left */
	uint32_t wider[2]; /* see link_group() */
	bool moved;	   /* its value is to be that of what the span before it vacates */
};

struct span_run;

/* Zeroed is empty. */
struct spans {
	VEC(struct span) all;
	VEC(struct span_run *) runs;
	size_t indexed;
	size_t moves; /* among those not indexed yet */
	bool out_of_order;
};

void spans_add(struct spans *spans, uint64_t address, uint64_t size, uint64_t time, uint32_t value);
void spans_move(struct spans *spans, uint64_t from, uint64_t to, uint64_t size, uint64_t time);

/* What was at `address` at `time`, or NULL. Indexes whatever was added since the last call. */
const struct span *spans_find(struct spans *spans, uint64_t address, uint64_t time);

void spans_free(struct spans *spans);
