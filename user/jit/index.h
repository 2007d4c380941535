/* The code that one jitdump file or perf map describes, by address and time. A jitdump's names and
 * line tables stay in the file. A perf map's names are copied, because Java rewrites it. */
#pragma once

#include "jit/lines.h"
#include "jit/spans.h"
#include "jit/symbolizer.h"

#define JIT_WAITING_TABLES 16

struct jit_code {
	uint64_t table;	    /* the offset of its DEBUG INFO record, or 0 */
	uint64_t name : 47; /* an offset in the file, or in `names` if it was copied */
	uint64_t name_size : 16;
	uint64_t copied : 1;
};

/* Zeroed is empty. */
struct jit_index {
	struct spans spans;
	VEC(struct jit_code) codes;
	VEC(char) names;
	/* Line tables whose LOAD has not come yet. Threads may interleave their records. */
	struct {
		uint64_t address, offset;
	} waiting[JIT_WAITING_TABLES];
	size_t waiting_count;
	struct jit_lines lines;
	enum jit_shift shift; /* as the first table that proves anything has it */
	char *name, *script;  /* of the last lookup */
};

/* Fails if the index is full. */
int jit_index_add(struct jit_index *index, const struct jit_reader *reader,
		  const struct jit_record *record, struct error *err);

/* `time` is on the file's own clock. The name is not demangled. */
bool jit_index_lookup(struct jit_index *index, const struct jit_reader *reader, uint64_t address,
		      uint64_t time, struct native_symbol *found);

void jit_index_free(struct jit_index *index);
