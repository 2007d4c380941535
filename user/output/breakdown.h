/* The tables of a report: a recording's rows, summed in each of the ways that answer a question. */
#pragma once

#include "output/table.h"

/* The parts of a row's key that a sum keeps apart. */
enum part {
	PART_REASON = 1 << 0,
	PART_OP = 1 << 1,
	PART_NEXT = 1 << 2,
	PART_FUNCTION = 1 << 3,
	PART_LINE = 1 << 4, /* the innermost frame that has a source file, as `function` */
	PART_LEAF = 1 << 5, /* the innermost frame's function, as `function` */
	PART_NATIVE = 1 << 6,
	PART_PID = 1 << 7,
	PART_TIER = 1 << 8,
	PART_STACK = 1 << 9,
	PART_STATE = 1 << 10,
	PART_THREAD = 1 << 11,
	PART_INSTRUCTION = 1 << 12,
	PART_OWNER = 1 << 13,	/* the function that `function` is a line of */
	PART_GENERIC = 1 << 14, /* leaves out the rows of any other tier */
	PART_OPERANDS = 1 << 15,
};

/* Those that some row has. */
unsigned parts_in_use(const struct recording *rec);

/* Adds the recording's rows to `sums`, with only `parts` of their keys. */
void breakdown_sum(struct rows *sums, const struct recording *rec, unsigned parts);

/* The cells that name such a sum. */
void breakdown_add_names(struct table *table, const struct row_key *key, unsigned parts);

/* The tables for a recording, most telling first. The main one has at most `limit` rows, and the
 * others `minor_limit`. With `rates`, each count is also shown per second in which
 * the probes were live. */
table_list breakdown_tables(const struct recording *rec, size_t limit, size_t minor_limit,
			    bool rates);
