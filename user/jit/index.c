#include "jit/index.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define MAX_SPANS (32 << 20)
#define MAX_CODES_BYTES (2U << 30)

static void forget_table(struct jit_index *index, size_t at)
{
	memmove(&index->waiting[at], &index->waiting[at + 1],
		(--index->waiting_count - at) * sizeof(index->waiting[0]));
}

/* The offset of the line table that was waiting for code at `address`, or 0. */
static uint64_t take_table(struct jit_index *index, uint64_t address)
{
	for (size_t i = 0; i < index->waiting_count; i++)
		if (index->waiting[i].address == address) {
			uint64_t offset = index->waiting[i].offset;

			forget_table(index, i);
			return offset;
		}
	return 0;
}

static void keep_table(struct jit_index *index, const struct jit_record *record)
{
	take_table(index, record->address);
	if (index->waiting_count == JIT_WAITING_TABLES)
		forget_table(index, 0);
	index->waiting[index->waiting_count].address = record->address;
	index->waiting[index->waiting_count++].offset = record->offset;
}

static void add_code(struct jit_index *index, const struct jit_record *record)
{
	uint64_t table = take_table(index, record->address);
	size_t at = index->codes.count;
	char *name;

	index->codes.count += sizeof(table) + record->text_size + 1;
	index->codes.items =
		vec_reserve(index->codes.items, &index->codes.capacity, index->codes.count, 1);
	name = mempcpy(index->codes.items + at, &table, sizeof(table));
	memcpy(name, record->text, record->text_size);
	name[record->text_size] = '\0';
	spans_add(&index->spans, record->address, record->size, record->time, at);
}

int jit_index_add(struct jit_index *index, const struct jit_reader *reader,
		  const struct jit_record *record, struct error *err)
{
	if (index->spans.all.count >= MAX_SPANS || index->codes.count >= MAX_CODES_BYTES)
		return fail(err, -EFBIG,
			    "%s describes too much code: it is not read from byte offset %" PRIu64
			    " on",
			    reader->name, record->offset);
	if (record->kind == JIT_LOAD)
		add_code(index, record);
	else if (record->kind == JIT_MOVE)
		spans_move(&index->spans, record->old_address, record->address, record->size,
			   record->time);
	else if (record->kind == JIT_DEBUG_INFO)
		keep_table(index, record);
	return 0;
}

/* V8 names code "KIND:FUNCTION SCRIPT:LINE:COLUMN", which stands in for a file name that is junk.
 */
static const char *script_in_name(struct jit_index *index, const char *name)
{
	const char *start = strstr(name, " /") ?: strrchr(name, ' ');
	char *colon = NULL;

	if (!start)
		return NULL;
	free(index->script);
	index->script = xstrdup(start + 1);
	for (int i = 0; i < 2 && (colon = strrchr(index->script, ':')); i++)
		*colon = '\0';
	return colon && *index->script ? index->script : NULL;
}

bool jit_index_lookup(struct jit_index *index, const struct jit_reader *reader, uint64_t address,
		      uint64_t time, struct native_symbol *found)
{
	const struct span *span = spans_find(&index->spans, address, time);
	const struct jit_line *line;
	uint64_t table;

	if (!span)
		return false;
	memcpy(&table, index->codes.items + span->value, sizeof(table));
	*found = (struct native_symbol){ .name = index->codes.items + span->value + sizeof(table),
					 .offset = address - span->first,
					 .jit = true };
	if (!table)
		return true;
	jit_lines_read(&index->lines, reader, table);
	line = jit_lines_find(&index->lines, reader, found->offset);
	if (line) {
		found->file = line->file ?: script_in_name(index, found->name);
		found->line = line->line;
	}
	return true;
}

void jit_index_free(struct jit_index *index)
{
	spans_free(&index->spans);
	vec_free(&index->codes);
	jit_lines_free(&index->lines);
	free(index->script);
}
