/* The code that one jitdump file or perf map describes, by address and time. It keeps names, and
 * where each line table is in the file; never code bytes. */
#pragma once

#include "jit/lines.h"
#include "jit/spans.h"
#include "jit/symbolizer.h"

#define JIT_WAITING_TABLES 16

/* Zeroed is empty. */
struct jit_index {
	struct spans spans;
	VEC(char) codes; /* for each, the offset of its line table, then its name and a NUL */
	/* Line tables whose LOAD has not come yet. Threads may interleave their records. */
	struct {
		uint64_t address, offset;
	} waiting[JIT_WAITING_TABLES];
	size_t waiting_count;
	struct jit_lines lines;
	char *script;
};

/* Fails if the index is full. */
int jit_index_add(struct jit_index *index, const struct jit_reader *reader,
		  const struct jit_record *record, struct error *err);

/* `time` is on the file's own clock. The name is not demangled. */
bool jit_index_lookup(struct jit_index *index, const struct jit_reader *reader, uint64_t address,
		      uint64_t time, struct native_symbol *found);

void jit_index_free(struct jit_index *index);
