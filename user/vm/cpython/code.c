/* Decodes what BPF sent of a CPython code object: its names and its table of lines. */
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#include "vm/cpython/cpython.h"

#define LONGEST_ESCAPE sizeof("\\uffffffff")

struct contents {
	const uint8_t *bytes; /* NULL if they could not be read */
	size_t length, char_bytes;
};

static struct contents contents_of(const struct cpython *python, const struct raw_code *code,
				   enum cpython_part part)
{
	uint8_t head[CPYTHON_HEAD_BYTES] = { 0 };
	size_t size = code->parts[part].size, char_bytes = 1, available;
	uint64_t length;

	if (!code->parts[part].bytes || size > sizeof(head))
		return (struct contents){ 0 };
	memcpy(head, code->parts[part].bytes, size);
	memcpy(&length, head + python->at.object.length, sizeof(length));
	if (part != CPYTHON_PART_LINES)
		char_bytes = CPYTHON_STATE(head, python->at.object.kind_bit, CPYTHON_KIND_MASK);
	if (char_bytes != 1 && char_bytes != 2 && char_bytes != 4)
		return (struct contents){ 0 };
	available = code->parts[part + 1].size / char_bytes;
	return (struct contents){ (const uint8_t *)code->parts[part + 1].bytes,
				  length < available ? length : available, char_bytes };
}

/* A lone surrogate has no UTF-8, so it is written as Python's tracebacks write it. */
char *cpython_utf8(const uint8_t *chars, size_t length, size_t char_bytes, size_t *size)
{
	char *utf8 = xcalloc(length + 1, LONGEST_ESCAPE), *end = utf8;

	for (size_t i = 0; i < length; i++) {
		uint32_t point = 0;
		mbstate_t state = { 0 };
		size_t written;

		memcpy(&point, chars + i * char_bytes, char_bytes);
		written = wcrtomb(end, point, &state);
		end += written != (size_t)-1 ? written : (size_t)sprintf(end, "\\u%04x", point);
	}
	if (size)
		*size = end - utf8;
	return utf8;
}

static const char *decode_text(struct contents text, struct symbols *symbols)
{
	const char *interned;
	size_t size;
	char *utf8;

	if (!text.bytes)
		return NULL;
	utf8 = cpython_utf8(text.bytes, text.length, text.char_bytes, &size);
	interned = symbols_bytes(symbols, utf8, size);
	free(utf8);
	return interned;
}

static uint32_t first_line(const struct raw_code *code)
{
	uint32_t line = 0;

	if (code->parts[CPYTHON_PART_FIRST_LINE].bytes &&
	    code->parts[CPYTHON_PART_FIRST_LINE].size == sizeof(line))
		memcpy(&line, code->parts[CPYTHON_PART_FIRST_LINE].bytes, sizeof(line));
	return line;
}

static struct cpython_lines lines_of(const struct cpython *python, const struct raw_code *code)
{
	struct contents table = contents_of(python, code, CPYTHON_PART_LINES);
	unsigned lasti_bytes = python->at.frame.lasti_bytes;

	return (struct cpython_lines){ .format = !lasti_bytes	    ? CPYTHON_LOCATIONS
						 : lasti_bytes == 1 ? CPYTHON_LNOTAB
								    : CPYTHON_LINETABLE,
				       .bytes = table.bytes,
				       .size = table.bytes ? table.length : 0,
				       .first_line = first_line(code) };
}

/* One line can hold several lambdas or comprehensions, which only their columns tell apart. */
static bool is_anonymous(const char *name)
{
	const char *last = strrchr(name, '<');

	return last && !strchr(last, '.') && strcmp(last, "<module>") != 0;
}

const struct frame *cpython_describe(struct instance *instance, const struct raw_code *code,
				     struct symbols *symbols)
{
	const struct cpython *python = cpython_of(&instance->vm);
	struct cpython_lines lines = lines_of(python, code);
	struct frame frame = {
		.name = decode_text(contents_of(python, code, CPYTHON_PART_NAME), symbols),
		.file = decode_text(contents_of(python, code, CPYTHON_PART_FILE), symbols),
		.line = lines.first_line
	};
	uint32_t column;
	char variant[32];

	if (!frame.name)
		return NULL;
	if (is_anonymous(frame.name) && (column = cpython_first_column(&lines))) {
		snprintf(variant, sizeof(variant), "column %u", column);
		frame.variant = variant;
	}
	return symbols_frame(symbols, frame);
}

uint32_t cpython_line(struct instance *instance, const struct raw_code *code, uint32_t offset)
{
	struct cpython_lines lines = lines_of(cpython_of(&instance->vm), code);

	return cpython_line_at(&lines, offset);
}
