/* Exact opcode counts from an unmodified, threaded interpreter: a probe in each handler of its
 * dispatch table (docs/dispatch.md). An adapter names the opcodes and leaves the rest to this:
 *
 *	for (each slot of the table)
 *		vec_push(&plan->ops, (struct op_name){ name or NULL, tier });
 *	return dispatch_plan(plan, vm, request, &(struct dispatch_table){ .count = 256 }, err);
 */
#pragma once

#include "vm/adapter.h"

#define DISPATCH_MAX_HANDLERS 512

struct dispatch_table {
	size_t count;	   /* of slots */
	uint64_t address;  /* link-time; 0 to search for it, which needs no symbols */
	uint64_t function; /* if not 0, the search takes only a table into this one or its .cold
			      part */
};

/* Sets table->address if it is 0, and reads the link-time address of each slot's handler. */
int dispatch_read(const struct vm *vm, struct dispatch_table *table, uint64_t *handlers,
		  struct error *err);

/* Makes the whole plan for `ops`. plan->ops holds the slots' names. A slot whose name is NULL or
 * missing is one that is never dispatched: it gets no probe, and the name "?". A handler that
 * another runs on into is not counted for that: Ruby's trace_leave is not also a leave. */
int dispatch_plan(struct plan *plan, const struct vm *vm, const struct request *request,
		  struct dispatch_table *table, struct error *err);
