/* What the files of the CPython adapter share. */
#pragma once

#include "bpf/vm/cpython/abi.h"
#include "vm/dispatch/dispatch.h"
#include "vm/layout.h"

/* A build's facts. Addresses are link-time. */
struct cpython {
	unsigned minor; /* the 12 of 3.12 */
	bool free_threaded;
	const struct layout_table *table;
	struct layout_table *corrected; /* the same, if it is a copy */
	struct cpython_layout at;
	struct extent runtime; /* _PyRuntime */
};

static inline const struct cpython *cpython_of(const struct vm *vm)
{
	return vm->build->facts;
}

/* An instance's state. */
struct cpython_state {
	bool is_checked;
	unsigned failed_polls;
	uint64_t active_threads, name_key; /* threading._active, and the str "_name" */
};

/* adapter.c */

int cpython_plan_calls(struct plan *plan, const struct vm *vm, const struct request *request,
		       struct error *err);
int cpython_attach(struct instance *instance, struct error *err);

/* What the adapters for both sources of `calls` have in common. */
#define CPYTHON_HOOKS                                                                   \
	.inspect = cpython_inspect, .forget = cpython_forget, .attach = cpython_attach, \
	.poll = cpython_check, .describe = cpython_describe, .line = cpython_line

/* detect.c */

/* The start of _Py_DebugOffsets, which opens _PyRuntime since 3.13 and is the same in each. */
struct cpython_debug_header {
	char cookie[8];
	uint64_t version, free_threaded;
};

bool cpython_detect(struct vm *vm, const struct request *request);

/* Where _PyRuntime is, by its section or its symbol. Its size is 0 if it has neither. */
struct extent cpython_find_runtime(struct binary *bin);

bool cpython_read_debug_header(struct binary *bin, struct cpython_debug_header *header);

/* layout.c */

/* Returns NULL, or the name of a field that the table lacks or that the walker cannot reach. */
const char *cpython_read_layout(const struct layout_table *table, struct cpython_layout *at);

/* inspect.c */

/* Picks the table, and refuses a binary that disagrees with it. */
int cpython_inspect(struct build *build, const struct vm *vm, struct error *err);
void cpython_forget(struct build *build);

/* Says that a build is refused, with `why` to complete the sentence. */
int cpython_refuse(const struct vm *vm, const struct cpython *python, const char *why,
		   struct error *err);

/* check.c: the adapter's `poll`, which holds the layout against the running VM */

void cpython_check(struct instance *instance);

/* slot.c */

/* Fills in where a thread's state is kept, if the binary tells. */
int cpython_find_slot(const struct vm *vm, struct cpython_config *config, struct error *err);

/* threads.c: the adapter's `threads` and `tasks` */

void cpython_threads(struct instance *instance, struct guest_thread *threads, size_t count);
bool cpython_tasks(struct instance *instance, const struct guest_thread *threads, size_t count,
		   task_list *tasks);

/* awaits.c */

/* Fills in config->tasks, if the process has loaded a module that publishes them. */
void cpython_find_awaits(const struct vm *vm, struct cpython_config *config);

/* prologue.c */

/* Fills in config->prologue, if this version has one. */
void cpython_find_prologue(const struct vm *vm, struct cpython_config *config);

/* opcodes.c */

struct cpython_opcode {
	char name[64];	 /* empty if the number is not in use */
	char family[64]; /* the generic opcode that this one is a form of, or empty */
	const char *tier;
	uint8_t caches; /* in 3.11 and 3.12: the units of inline cache that follow it */
};

struct cpython_opcodes {
	struct cpython_opcode by_number[CPYTHON_OPCODES];
};

/* Reads the text of opcode.py (up to 3.12) or _opcode_metadata.py, which it overwrites. False if
 * that is no table of opcodes. */
bool cpython_parse_opcodes(char *text, unsigned minor, struct cpython_opcodes *opcodes);

/* The same, from the target's own standard library. */
int cpython_read_opcodes(const struct vm *vm, struct cpython_opcodes *opcodes, struct error *err);

/* symbols.c: each address is 0 if it cannot be found */

uint64_t cpython_symbol(const struct vm *vm, const char *name);

/* _PyEval_EvalFrameDefault() and PyTraceBack_Here(). */
uint64_t cpython_find_eval(const struct vm *vm);
uint64_t cpython_find_unwinder(const struct vm *vm);

/* _PyRuntime.gilstate.tstate_current, in 3.9. */
uint64_t cpython_find_current_state(struct binary *bin);

/* Describes the interpreter's table of opcode handlers, for vm/dispatch/dispatch.h. */
struct dispatch_table cpython_dispatch_table(const struct vm *vm);

/* handlers.c */

/* Adds the sites for `calls`. */
int cpython_place_call_probes(struct plan *plan, const struct vm *vm,
			      const struct cpython_opcodes *opcodes, struct error *err);

/* lines.c: the three formats of a code object's table of lines */

struct cpython_lines {
	enum {
		CPYTHON_LNOTAB,
		CPYTHON_LINETABLE,
		CPYTHON_LOCATIONS
	} format; /* 3.9, 3.10, later */
	const uint8_t *bytes;
	size_t size;
	uint32_t first_line;
};

/* The line of the instruction at an offset in bytes, or 0. */
uint32_t cpython_line_at(const struct cpython_lines *lines, uint32_t offset);

/* The first column that any of the code is said to start at, counted from 1; or 0. */
uint32_t cpython_first_column(const struct cpython_lines *lines);

/* code.c: the adapter's `describe` and `line` */

/* A str's characters, to be freed. `size` may be NULL. */
char *cpython_utf8(const uint8_t *chars, size_t length, size_t char_bytes, size_t *size);

const struct frame *cpython_describe(struct instance *instance, const struct raw_code *code,
				     struct symbols *symbols);
uint32_t cpython_line(struct instance *instance, const struct raw_code *code, uint32_t offset);
