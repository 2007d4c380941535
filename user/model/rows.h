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
	struct row *next; /* in order of first sight */
};

/* Zeroed is empty. */
struct rows {
	struct interner table;
	struct row *first, *last;
};

#define rows_each(item, rows) \
	for (const struct row *(item) = (rows)->first; (item); (item) = (item)->next)

/* Sums stop at UINT64_MAX. */
void rows_add(struct rows *rows, const struct row_key *key, struct row_value value);
void rows_merge(struct rows *into, const struct rows *from);
const struct row *rows_find(const struct rows *rows, const struct row_key *key);
uint64_t rows_count_of(const struct rows *rows, const struct row_key *key); /* or 0 */
size_t rows_count(const struct rows *rows);
struct row_value rows_total(const struct rows *rows);

/* An array of rows_count() rows, to be freed: largest count first, and ties by name. */
const struct row **rows_sorted(const struct rows *rows);

/* Orders two rows, as for qsort_r(). */
typedef int row_order(const void *left, const void *right, void *context);
row_order rows_by_count; /* as rows_sorted() does */

/* The same array, but with only the first `limit` rows in that order; the rest are missing. */
const struct row **rows_first(const struct rows *rows, size_t limit, row_order *order,
			      void *context);

void rows_free(struct rows *rows);

/* For a loop that will walk this row's stack next; NULL does nothing. The frames that a stack has
 * to itself were made one after another, so they lie just below it. */
static inline void rows_prefetch_stack(const struct row *row)
{
	const struct stack *stack = row ? row->key.stack : NULL;

	for (uintptr_t below = 0; stack && below < 1024; below += 64)
		__builtin_prefetch((const char *)stack - below);
}

/* The same for a loop that is at `at` of `count` sorted rows. */
static inline void rows_prefetch_sorted(const struct row *const *sorted, size_t at, size_t count)
{
	if (at + 2 < count) {
		__builtin_prefetch(&sorted[at + 2]->key.stack);
		rows_prefetch_stack(sorted[at + 1]);
	}
}

static inline uint64_t add_saturating(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}
