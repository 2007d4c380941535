/* What the files of the CPython adapter share. */
#pragma once

#include "bpf/vm/cpython/abi.h"
#include "vm/dispatch/dispatch.h"

#define CPYTHON_EVAL "_PyEval_EvalFrameDefault"

/* cpython_layout.c */

bool cpython_detect(struct vm *vm, const struct request *request);

/* The 12 of 3.12. Only for a VM that cpython_read_layout() accepts. */
unsigned cpython_minor(const struct vm *vm);

/* Refuses a version or a kind of build whose layout is not known. */
int cpython_read_layout(const struct vm *vm, struct cpython_layout *layout, struct error *err);

/* cpython_thread.c */

/* Fills in config->slot. */
int cpython_find_slot(const struct vm *vm, struct cpython_config *config, struct error *err);

/* cpython_prologue.c */

/* Fills in config->prologue, if this version has one. */
void cpython_find_prologue(const struct vm *vm, struct cpython_config *config);

/* cpython_opcodes.c */

struct cpython_opcode {
	char name[64];	 /* empty if the number is not in use */
	char family[64]; /* the generic opcode that this one is a form of, or empty */
	const char *tier;
	uint8_t caches; /* up to 3.12: the units of inline cache that follow it */
};

struct cpython_opcodes {
	struct cpython_opcode by_number[CPYTHON_OPCODES];
};

/* Reads the text of opcode.py (up to 3.12) or _opcode_metadata.py, which it overwrites. False if
 * that is no table of opcodes. */
bool cpython_parse_opcodes(char *text, unsigned minor, struct cpython_opcodes *opcodes);

/* The same, from the target's own standard library. */
int cpython_read_opcodes(const struct vm *vm, struct cpython_opcodes *opcodes, struct error *err);

/* cpython_handlers.c */

/* Describes the interpreter's table of opcode handlers, for vm/dispatch/dispatch.h. */
struct dispatch_table cpython_dispatch_table(const struct vm *vm);

/* Adds the sites for `calls`. The plan has its config. */
int cpython_place_call_probes(struct plan *plan, const struct cpython_opcodes *opcodes,
			      struct error *err);

/* cpython_code.c: a plan's `describe` and `line` */

const struct frame *cpython_describe(struct plan *plan, const struct raw_code *code,
				     const struct process *proc, struct symbols *symbols);
uint32_t cpython_line(struct plan *plan, const struct raw_code *code, uint32_t offset);
