/* Turns what BPF sends about code into frames: code objects by id, functions by dense number, and
 * native addresses. */
#pragma once

#include "jit/symbolizer.h"
#include "jit/unwind_table.h"
#include "vm/adapter.h"

struct code;

struct names {
	struct instance *instance;
	struct symbols *symbols;
	struct symbolizer *symbolizer; /* NULL unless there are native addresses */
	struct unwind_table unwinding; /* empty without --native */
	uint64_t refreshed_at;
	struct code *codes;
	size_t code_bytes; /* received since the last pruning */
	uint32_t generation;
	VEC(const struct frame *) functions; /* by number; NULL where unknown */
	uint32_t last_number; /* once a function has it, no more code is named; or 0 */
	uint64_t unresolved;  /* look-ups that found nothing */
};

/* Opens the symbolizer, if the instance's stacks will hold native addresses. */
int names_open_symbolizer(struct names *names, struct error *err);

/* Keeps up with what lies at native addresses. */
void names_refresh(struct names *names);

/* Takes a RECORD_PIECE, RECORD_CODE or RECORD_FUNCTION. */
void names_record(struct names *names, const void *record, size_t size);

/* These never give NULL: what is unknown is named so, and counted in `unresolved`. */
const struct frame *names_function(struct names *names, uint32_t number);
const struct frame *names_code(struct names *names, uint64_t id);
const struct frame *names_frame(struct names *names, struct raw_frame raw, uint64_t time_ns);

/* NULL if nothing is known to have been there. `from_jit`: the VM has named it in a file. */
const struct frame *names_machine_frame(struct names *names, uint64_t address, uint64_t time_ns,
					bool *from_jit);

/* Above every function's number that has come so far. */
size_t names_function_limit(const struct names *names);

/* NULL for label 0. */
const char *names_op(struct names *names, uint64_t label);
const char *names_tier(struct names *names, uint64_t label);
const char *names_reason(struct names *names, uint64_t label);

/* NULL for id 0. */
const struct operands *names_operands(struct names *names, uint64_t id);

/* NULL if nothing is known to have been at that address. */
const char *names_native(struct names *names, uint64_t address, uint64_t time_ns);

/* Forgets the code that BPF has not sent in the current generation. */
void names_prune(struct names *names);

void names_free(struct names *names);
