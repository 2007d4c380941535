/* The two parsers behind reader.h. */
#pragma once

#include <string.h>

#include "jit/reader.h"

/* 1 if the file is of this format and `offset` is now at its first record, 0 if that takes more
 * bytes, -ENOEXEC if it is not, or another negative errno with `err` set. */
int jitdump_start(struct jit_reader *reader, struct error *err);
int perfmap_start(struct jit_reader *reader);

/* False if there is no whole record. */
bool jitdump_next(struct jit_reader *reader, struct jit_record *record);
bool perfmap_next(struct jit_reader *reader, struct jit_record *record);

static inline bool jit_damage(struct jit_record *record, enum jit_kind kind, const char *why)
{
	*record = (struct jit_record){
		.kind = kind, .offset = record->offset, .text = why, .text_size = strlen(why)
	};
	return true;
}

static inline uint32_t jitdump_u32(const struct jit_reader *reader, const char *bytes)
{
	uint32_t value;

	memcpy(&value, bytes, sizeof(value));
	return reader->swapped ? __builtin_bswap32(value) : value;
}

static inline uint64_t jitdump_u64(const struct jit_reader *reader, const char *bytes)
{
	uint64_t value;

	memcpy(&value, bytes, sizeof(value));
	return reader->swapped ? __builtin_bswap64(value) : value;
}
