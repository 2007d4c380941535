/* A table of counts. Every command has the same kind of row and fills in the part of the key that
 * it needs, so that merging and comparing are written once. */
#pragma once

#include "base/hash.h"
#include "model/activity.h"
#include "model/symbols.h"

/* All pointers come from one `struct symbols`; what is unused or unknown is NULL or 0. */
struct row_key {
	const char *op;	    /* ops, exits */
	const char *next;   /* ops --pairs: the opcode that ran after `op` */
	const char *tier;   /* ops: "specialized" or "generic", where the VM has both */
	const char *reason; /* exits */
	const char *native; /* exits: the compiled code that was left */
	const struct operands *operands; /* exits */
	const struct frame *function;	 /* calls, ops --by */
	uint64_t instruction;		 /* ops --by instruction: its offset plus one */
	const struct stack *stack;	 /* exits, stacks, call paths */
	const char *thread;		 /* stacks --threads: its name */
	int32_t tid;			 /* the same: in its own PID namespace */
	enum activity activity;		 /* stacks --wall */
	int32_t pid;			 /* with --children */
	uint32_t truncated;		 /* 1 if the stack's outer frames were cut */
};

/* What ran the innermost guest frame of a sample, where the VM tells. */
enum {
	IN_INTERPRETER,
	IN_COMPILED,
	IN_BUILTIN, /* a function of the VM's that has no frame */
	TIERS,
};

extern const char *const tier_names[TIERS];

struct row_value {
	uint64_t count;
	uint64_t total_ns, self_ns; /* calls; call paths have self_ns alone */
	uint64_t resumptions;	    /* calls: how often a generator or a coroutine went on */
	uint64_t tiers[TIERS];	    /* stacks: parts of `count` */
};

struct row {
	struct row_key key;
	struct row_value value;
	UT_hash_handle hh;
};

/* Zeroed is empty. */
struct rows {
	struct row *table;
};

#define rows_each(item, rows) \
	for (const struct row *(item) = (rows)->table; (item); (item) = (item)->hh.next)

/* Sums stop at UINT64_MAX. */
void rows_add(struct rows *rows, const struct row_key *key, struct row_value value);
void rows_merge(struct rows *into, const struct rows *from);
const struct row *rows_find(const struct rows *rows, const struct row_key *key);
uint64_t rows_count_of(const struct rows *rows, const struct row_key *key); /* or 0 */
size_t rows_count(const struct rows *rows);
struct row_value rows_total(const struct rows *rows);

/* An array of rows_count() rows, to be freed: largest count first, and ties by name. */
const struct row **rows_sorted(const struct rows *rows);

void rows_free(struct rows *rows);

static inline uint64_t add_saturating(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}
