/* Reads the objects of a running CPython: dicts, attributes, strings and sequences. The VM runs on
 * meanwhile, so whatever is not of the expected type reads as empty, or 0. */
#pragma once

#include "arch/insn.h"
#include "vm/cpython/cpython.h"

/* From the release's table. What it lacks is 0. */
struct py_layout {
	uint32_t interp, modules, published_modules, tasks_head;
	struct {
		uint32_t in_runtime, in_interpreter, size, locked, last_holder;
	} gil;
	uint32_t head, digits, digit_bits;
	struct {
		uint32_t base, flags, dictoffset, subclasses, cached_keys;
		uint32_t managed_dict, inline_values; /* flags */
	} type;
	uint32_t tuple_items, list_items, set_mask, set_table, set_entry;
	uint32_t referent, method_self, closure, cell;
	struct {
		uint32_t keys, values, size, index_bytes, kind, entries, indices, first_value;
		uint32_t before, values_before; /* an instance's, from its address downwards */
	} dict;
	struct {
		uint32_t frame, inner_frame, state, created, executing;
	} generator;
	struct {
		uint32_t base, locals, top, depth;
	} stack;
};

enum py_kind {
	PY_OTHER,
	PY_STR,
	PY_INT,
	PY_DICT,
	PY_TUPLE,
	PY_LIST,
	PY_SET,
	PY_CELL,
	PY_FUNCTION,
	PY_METHOD,
	PY_PARTIAL,
	PY_FRAME,
	PY_GENERATOR, /* or a coroutine */
	PY_WRAPPER,   /* of one of those, which is its first field */
	PY_FUTURE,    /* asyncio's, in C */
	PY_TASK,
	PY_PURE_TASK, /* in Python */
};

#define PY_KNOWN_TYPES 61

struct py {
	const struct instance *instance;
	const struct cpython_layout *at;
	struct py_layout of;
	struct {
		uint64_t address;
		enum py_kind kind;
	} types[PY_KNOWN_TYPES];
};

struct py_item {
	uint64_t hash, key, value; /* the hash is 0 where all keys are strings */
};

typedef VEC(struct py_item) py_item_list;

/* A name to look for. Names are interned, so the next search tries the last one's address first. */
struct py_name {
	const char *text;
	uint64_t address;
};

#define PY_NAME(text) (&(struct py_name){ text, 0 })

/* False if the build's table lacks something. */
bool py_init(struct py *py, const struct instance *instance);

static inline uint64_t py_word(const struct py *py, uint64_t address)
{
	return process_word(py->instance->proc, address);
}

/* That of the nearest base class that has one. */
enum py_kind py_kind(struct py *py, uint64_t object);

/* To be freed; NULL if it is no str. */
char *py_text(struct py *py, uint64_t str);

/* Of an int that fits in two digits. `wide` says that it needs both. */
uint64_t py_number(const struct py *py, uint64_t object, bool wide);

/* These append: a dict's items; the members of a tuple, a list or a set. */
void py_items(struct py *py, uint64_t dict, py_item_list *items);
void py_members(struct py *py, uint64_t collection, address_list *members);

/* An instance's own attribute, or a module's variable. */
uint64_t py_attribute(struct py *py, uint64_t object, struct py_name *name);

/* An imported module of the interpreter that a thread's state belongs to. */
uint64_t py_module(struct py *py, uint64_t state, const char *name);

/* tasks.c and greenlets.c: both append, and are false if some could not be read */

bool py_list_tasks(struct py *py, uint64_t state, const struct guest_thread *threads, size_t count,
		   task_list *tasks);
bool py_list_greenlets(struct py *py, uint64_t state, const struct guest_thread *threads,
		       size_t count, task_list *tasks);
