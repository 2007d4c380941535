/* Runs a binary's code on paper, to tell what is in each register. To find the variable that an
 * accessor returns:
 *
 *	struct eval *eval = eval_export(bin, "get_state", EVAL_EACH_ONCE, 64);
 *
 *	while (!found && (insn = eval_next(eval)))
 *		found = insn->kind == INSN_RETURN &&
 *			value_is_global(eval_register(eval, convention.result), &address);
 *	eval_close(eval);
 *
 * It follows jumps, also through the PLT into the same file, and steps over calls. It reads the
 * GOT, and remembers what is put on the stack; any other load stays a load. */
#pragma once

#include "arch/insn.h"
#include "arch/value.h"

enum eval_paths {
	EVAL_STRAIGHT,	 /* no branch is taken */
	EVAL_EACH_ONCE,	 /* each instruction that can be reached, on the first path that does */
	EVAL_EVERY_PATH, /* for short distances: their number doubles with each branch */
};

struct eval;

/* No path is longer than `steps` instructions. At a branch, the way straight on comes first. */
struct eval *eval_open(struct binary *bin, uint64_t address, enum eval_paths paths, unsigned steps);

/* The same from an exported function's start. It has no instructions if there is no such one. */
struct eval *eval_export(struct binary *bin, const char *name, enum eval_paths paths,
			 unsigned steps);
void eval_close(struct eval *eval);

/* The first thread-local variable that an exported function loads, with the offset that
 * tls_variable() takes. */
bool eval_first_thread_local(struct binary *bin, const char *name, unsigned steps,
			     uint64_t *offset);

/* The next instruction, or NULL after the last path. It has not run yet: the functions below tell
 * the state before it. Their values live until eval_close(). */
const struct insn *eval_next(struct eval *eval);

/* Leaves this path at this instruction. */
void eval_end_path(struct eval *eval);

const struct value *eval_register(const struct eval *eval, int reg);

/* A number, what a register holds, or what would be loaded. */
const struct value *eval_operand(struct eval *eval, const struct operand *operand);

/* Where a memory operand is; NULL for any other. */
const struct value *eval_address(struct eval *eval, const struct operand *operand);

/* What the instruction puts in its `to`. */
const struct value *eval_outcome(struct eval *eval);

/* A register that holds `value`, or NO_REGISTER. */
int eval_holder(const struct eval *eval, const struct value *value);

/* How many calls this path has passed. */
unsigned eval_calls(const struct eval *eval);
