/* What a register holds, as far as the code alone tells: a sum of an origin, a constant and a
 * multiple of another value. `vm->heap->count` is LOADED(LOADED(LOADED(&vm) + 8) + 24). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum origin {
	ORIGIN_NONE,	 /* a number, or a link-time address */
	ORIGIN_START,	 /* what register `reg` held where the evaluation started */
	ORIGIN_LOADED,	 /* `size` bytes at the address `source` */
	ORIGIN_RETURNED, /* by the call at `id`, whose first argument was `source` */
	ORIGIN_COMPUTED, /* in some other way by the instruction at `id`, from `source` or NULL */
	ORIGIN_THREAD,	 /* the thread pointer */
	ORIGIN_TLS,	 /* this file's thread-local variables, in whichever model: `offset` is then
			    what the variable's symbol would have as its address */
	ORIGIN_TLS_DISTANCE, /* from the thread pointer to those */
};

/* origin + offset + scale * *index */
struct value {
	enum origin origin;
	uint8_t size;
	int reg;
	uint64_t id;
	const struct value *source;
	uint64_t offset;
	uint64_t scale;
	const struct value *index; /* or NULL */
};

/* Two loads from one address count as equal. */
bool value_equal(const struct value *a, const struct value *b);

bool value_is_number(const struct value *value, uint64_t *number);

/* Whether it is just what a register held at the start, such as convention.arguments[0]. */
bool value_is_start(const struct value *value, int reg);

/* The address that it was loaded from and not changed since; else NULL. Like the rest, this takes
 * NULL too. */
const struct value *value_address(const struct value *value);

/* Whether it was loaded from a global variable, and that one's link-time address. */
bool value_is_global(const struct value *value, uint64_t *address);

/* The same for a thread-local variable, with the offset that tls_variable() takes. */
bool value_is_thread_local(const struct value *value, uint64_t *offset);

/* Whether it was loaded from a constant offset of some pointer that is no constant. */
bool value_is_field(const struct value *value, struct value *pointer, uint64_t *offset);
