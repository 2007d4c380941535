/* The line table in a jitdump's DEBUG INFO record. It is decoded only on demand. */
#pragma once

#include "base/mem.h"
#include "jit/reader.h"

struct jit_line {
	uint64_t address; /* as written, which in V8's files is not where the code is */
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

/* The entry for the instruction `offset` bytes into the code, or NULL. */
const struct jit_line *jit_lines_find(const struct jit_lines *lines,
				      const struct jit_reader *reader, uint64_t offset);

void jit_lines_free(struct jit_lines *lines);
