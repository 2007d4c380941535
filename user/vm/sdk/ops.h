/* An SDK target's opcode counters. They only grow, so the greatest value seen of each, in the VM
 * or in BPF's maps, is its latest. */
#pragma once

#include "vm/sdk/functions.h"
#include "vm/sdk/sdk.h"

struct op_counter {
	struct sdk_cell cell;
	uint64_t reported;
};

typedef VEC(struct op_counter) counter_list;

struct sdk_ops {
	const struct instance *instance;
	const struct sdk_functions *functions;
	VEC(counter_list) threads; /* by block index */
	size_t counters;
};

/* False if the block's cells could not be read. */
bool sdk_ops_read_block(struct sdk_ops *ops, const struct sdk_thread *block);
void sdk_ops_read_maps(struct sdk_ops *ops, struct loaded *loaded);

/* Adds the growth since the last call to `rec`; with NULL, only makes this the starting point. */
void sdk_ops_report(struct sdk_ops *ops, struct recording *rec);

void sdk_ops_free(struct sdk_ops *ops);
