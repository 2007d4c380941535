/* Reads the counts map into rows: opcodes, side exits and sampled stacks. */
#pragma once

#include "capture/names.h"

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

/* Takes an entry of the map. */
void counts_take(struct counts *counts, const struct count_key *key, const uint64_t *count);

/* Adds what is new in those to `rec`. With `prune`, earlier generations are then forgotten. */
void counts_report(struct counts *counts, struct recording *rec, bool prune);

/* The row that a key stands for. False if its stack has not come through the ring. */
bool counts_resolve(struct counts *counts, const struct count_key *key, const struct recording *rec,
		    struct row_key *row);

void counts_free(struct counts *counts);
