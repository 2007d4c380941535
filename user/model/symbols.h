/* Names, frames and stacks, each kept once: two are equal exactly when their pointers are.
 * Recordings that are merged or compared share one `struct symbols`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/intern.h"
#include "base/mem.h"

/* A function and a line: the line being run in a stack, the line of its definition elsewhere. */
struct frame {
	const char *name; /* never NULL */
	const char *file; /* NULL if unknown */
	uint32_t line;	  /* 0 if unknown */
	bool builtin;
	bool native;	     /* machine code */
	uint32_t first_line; /* in a stack: the line of the definition, or 0 if unknown */
	/* What tells it from other functions of this name and file, such as an overload's parameter
	 * types: "(int, String)". It is the same in every run, so never an address. Mostly NULL. */
	const char *variant;

	/* Set by `struct symbols`, and no part of what makes two frames equal. */
	size_t number;		      /* of an interned frame: they count up from 1 */
	const struct frame *function; /* see symbols_function() */
};

/* The names of the frames, with no file, that stand for the VM's own work. */
#define GC_FRAME "[gc]"
#define JIT_FRAME "[jit]"

/* The innermost frame, and the stack of its caller. NULL is the empty stack. */
struct stack {
	const struct frame *frame;
	const struct stack *caller;
	uint32_t depth;
	uint32_t hash;			  /* of its frames */
	const struct stack *first_callee; /* for symbols_stack() */
};

#define MOST_OPERANDS 3

/* What an instruction met. */
struct operands {
	const char *types[MOST_OPERANDS]; /* receiver first; NULL past the last */
	const char *member;		  /* the method or variable that it names, or NULL */
};

struct named_file {
	const char *name;
	size_t length;
};

/* Zeroed is empty. */
struct symbols {
	struct interner texts, frames, stacks, operands;
	struct interner known_files;
	VEC(struct named_file) files; /* of all frames, each once */
};

/* Valid UTF-8 (see text_from_bytes), which may still hold control characters. NULL gives NULL. */
const char *symbols_text(struct symbols *symbols, const char *text);
const char *symbols_bytes(struct symbols *symbols, const void *bytes, size_t size);

/* The texts in `frame` need not be interned. */
const struct frame *symbols_frame(struct symbols *symbols, struct frame frame);

/* An interned frame with other lines. */
const struct frame *symbols_frame_at(struct symbols *symbols, const struct frame *frame,
				     uint32_t line, uint32_t first_line);

/* A frame of a stack, at the line of its definition. */
static inline const struct frame *symbols_function(struct symbols *symbols,
						   const struct frame *frame)
{
	if (!frame->function)
		((struct frame *)frame)->function =
			symbols_frame_at(symbols, frame, frame->first_line, 0);
	return frame->function;
}

const struct stack *symbols_stack(struct symbols *symbols, const struct frame *frame,
				  const struct stack *caller);

/* From `count` frames, innermost first. */
const struct stack *symbols_stack_of(struct symbols *symbols, const struct frame *const *frames,
				     size_t count);

/* Its texts must be interned. */
const struct operands *symbols_operands(struct symbols *symbols, struct operands operands);

size_t symbols_memory(const struct symbols *symbols);
void symbols_free(struct symbols *symbols);
