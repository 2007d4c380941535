/* Reads the counts map into rows: opcodes, side exits and sampled stacks. */
#pragma once

#include "capture/names.h"
#include "probe/probes.h"

struct count_entry;
struct stack_entry;
struct recent;

struct counts {
	struct names *names;
	struct recent *recent; /* drained with the counts, while its stacks are known */
	struct count_entry *entries;
	struct stack_entry *stacks;
};

/* Takes a RECORD_STACK. */
void counts_record(struct counts *counts, const struct stack_record *record, size_t size);

/* Adds what is new in the map to `rec`. With `prune`, entries of earlier generations are then
 * deleted: no program may still be using them. */
void counts_drain(struct counts *counts, struct probes *probes, struct recording *rec, bool prune);

/* The row that a key stands for. False if its stack has not come through the ring. */
bool counts_resolve(struct counts *counts, const struct count_key *key, const struct recording *rec,
		    struct row_key *row);

void counts_free(struct counts *counts);
