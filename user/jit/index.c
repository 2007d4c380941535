#include "jit/index.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define MAX_SPANS (32 << 20)
#define MAX_NAMES_BYTES (1 << 30)

static void forget_table(struct jit_index *index, size_t at)
{
	for (index->waiting_count--; at < index->waiting_count; at++)
		index->waiting[at] = index->waiting[at + 1];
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

static void add_code(struct jit_index *index, const struct jit_reader *reader,
		     const struct jit_record *record)
{
	struct jit_code code = { take_table(index, record->address), record->text_offset,
				 record->text_size, .copied = !record->text_offset };

	/* Only V8 signs its files. */
	if (code.table && !reader->is_signed && index->shift == JIT_SHIFT_UNKNOWN &&
	    jit_lines_read(&index->lines, reader, code.table))
		index->shift = jit_lines_shift(&index->lines, record->size);
	if (code.copied) {
		code.name = index->names.count;
		index->names.count += code.name_size;
		index->names.items = vec_reserve(index->names.items, &index->names.capacity,
						 index->names.count, 1);
		memcpy(index->names.items + code.name, record->text, code.name_size);
	}
	spans_add(&index->spans, record->address, record->size, record->time, index->codes.count);
	vec_push(&index->codes, code);
}

int jit_index_add(struct jit_index *index, const struct jit_reader *reader,
		  const struct jit_record *record, struct error *err)
{
	if (index->spans.all.count >= MAX_SPANS || index->codes.count >= MAX_SPANS ||
	    index->names.count >= MAX_NAMES_BYTES)
		return fail(err, -EFBIG,
			    "%s describes too much code: it is not read from byte offset %" PRIu64
			    " on",
			    reader->name, record->offset);
	if (record->kind == JIT_LOAD)
		add_code(index, reader, record);
	else if (record->kind == JIT_MOVE)
		spans_move(&index->spans, record->old_address, record->address, record->size,
			   record->time);
	else if (record->kind == JIT_DEBUG_INFO)
		keep_table(index, record);
	return 0;
}

/* V8 names code "KIND:FUNCTION SCRIPT:LINE:COLUMN", which stands in for a file name that is junk.
 * Node 18 leaves out the column. */
static const char *script_in_name(struct jit_index *index, const char *name)
{
	const char *start = strstr(name, " /") ?: strrchr(name, ' ');
	int numbers = 0;
	char *colon;

	if (!start)
		return NULL;
	free(index->script);
	index->script = xstrdup(start + 1);
	for (; numbers < 2 && (colon = strrchr(index->script, ':')) &&
	       !colon[1 + strspn(colon + 1, "0123456789")];
	     numbers++)
		*colon = '\0';
	return numbers && *index->script ? index->script : NULL;
}

static bool read_name(struct jit_index *index, const struct jit_reader *reader,
		      const struct jit_code *code)
{
	free(index->name);
	index->name = xcalloc(code->name_size + 1, 1);
	if (!code->copied)
		return input_copy(&reader->input, code->name, index->name, code->name_size);
	memcpy(index->name, index->names.items + code->name, code->name_size);
	return true;
}

bool jit_index_lookup(struct jit_index *index, const struct jit_reader *reader, uint64_t address,
		      uint64_t time, struct native_symbol *found)
{
	const struct span *span = spans_find(&index->spans, address, time);
	const struct jit_code *code;
	const struct jit_line *line;

	if (!span)
		return false;
	code = &index->codes.items[span->value];
	if (!read_name(index, reader, code))
		return false;
	*found =
		(struct native_symbol){ index->name, .offset = address - span->first, .jit = true };
	if (!code->table)
		return true;
	jit_lines_read(&index->lines, reader, code->table);
	line = jit_lines_find(&index->lines, reader->is_signed || index->shift == JIT_SHIFTED,
			      found->offset);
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
	vec_free(&index->names);
	free(index->name);
	free(index->script);
	*index = (struct jit_index){ 0 };
}
