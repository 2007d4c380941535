/* The line table in a jitdump's DEBUG INFO record. It is decoded only on demand. */
#pragma once

#include "base/mem.h"
#include "jit/reader.h"

struct jit_line {
	uint64_t address; /* as written, which may not be where the code is: see jit_shift */
	uint32_t line, column;
	const char *file; /* NULL if the VM wrote junk there */
};

/* Zeroed is empty. */
struct jit_lines {
	uint64_t address; /* of the code */
	VEC(struct jit_line) entries;
	char *bytes;
};

/* Replaces the table with that of the record at `offset`. False if some entries are unreadable. */
bool jit_lines_read(struct jit_lines *lines, const struct jit_reader *reader, uint64_t offset);

/* Whether a writer adds 0x40 to its line addresses, as V8 and LLVM do. */
enum jit_shift {
	JIT_SHIFT_UNKNOWN,
	JIT_SHIFTED,
	JIT_UNSHIFTED,
};

/* What the table of `size` bytes of code proves: by a line too early to be shifted, or too late not
 * to be. */
enum jit_shift jit_lines_shift(const struct jit_lines *lines, uint64_t size);

/* The entry for the instruction `offset` bytes into the code, or NULL. */
const struct jit_line *jit_lines_find(const struct jit_lines *lines, bool shifted, uint64_t offset);

void jit_lines_free(struct jit_lines *lines);
