/* How a VM's guest frames lie among the machine's, for --native. */
#pragma once

#include "arch/unwind.h"

enum part_role {
	PART_NONE,
	PART_LOOP,   /* each call of it stands for the guest frames up to a FRAME_BOUNDARY */
	PART_FOLDED, /* is left out */
};

struct interpreter_part {
	struct extent code; /* link-time, in the VM's module */
	enum part_role role;
};

struct interpreter {
	VEC(struct interpreter_part) parts;
	/* Lists of patterns that end with NULL: the names of more functions to leave out; and of
	 * the functions, or their files, that run a coroutine on top of their caller's machine
	 * stack. */
	const char *const *folded, *const *resumers;
	struct unwind_row jit_frame; /* the loop's, if a JIT's code runs in its place */
	bool shares_stack;	     /* the walker gives all frames in their order */
	bool resumes_unseen;	     /* its loop resumes coroutines itself */
	bool outlasts_machine_stack; /* a fiber's guest stack goes on into that of its starter */
};

/* Adds the function around an address, with the .cold parts that it jumps to. */
void interpreter_add(struct interpreter *interpreter, struct binary *bin, uint64_t address,
		     enum part_role role);

/* Sets `jit_frame` by the function around an address. */
void interpreter_lend_frame(struct interpreter *interpreter, struct binary *bin, uint64_t address);

enum part_role interpreter_role(const struct interpreter *interpreter, uint64_t address);
