/* Decodes what BPF sent of a CPython code object: its names and its line table. */
#include <limits.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#include "vm/cpython/cpython.h"

#define LONGEST_ESCAPE sizeof("\\uffffffff")

/* An entry of co_linetable starts with the byte 1FFFFLLL: its form, and its code units less one. */
#define ENTRY_START 0x80
enum entry_form {
	FORM_SAME_LINE = 10, /* and the forms below it; the next two add one line and two */
	FORM_NO_COLUMNS = 13,
	FORM_LONG,
	FORM_NO_LOCATION,
};

struct contents {
	const uint8_t *bytes; /* NULL if they could not be read */
	size_t length, char_bytes;
};

static struct contents contents_of(const struct raw_code *code, enum cpython_part part)
{
	struct cpython_head head = { 0 };
	size_t size = code->parts[part].size, char_bytes, available;

	if (!code->parts[part].bytes || size > sizeof(head))
		return (struct contents){ 0 };
	memcpy(&head, code->parts[part].bytes, size);
	char_bytes = part == CPYTHON_PART_LINES ? 1 : CPYTHON_CHAR_BYTES(head.state);
	if (char_bytes != 1 && char_bytes != 2 && char_bytes != 4)
		return (struct contents){ 0 };
	available = code->parts[part + 1].size / char_bytes;
	return (struct contents){ (const uint8_t *)code->parts[part + 1].bytes,
				  head.length < available ? head.length : available, char_bytes };
}

/* A lone surrogate has no UTF-8, so it is written as Python's tracebacks write it. */
static const char *decode_text(struct contents text, struct symbols *symbols)
{
	const char *interned;
	size_t size = 0;
	char *utf8;

	if (!text.bytes)
		return NULL;
	utf8 = xcalloc(text.length + 1, LONGEST_ESCAPE);
	for (size_t i = 0; i < text.length; i++) {
		uint32_t point = 0;
		mbstate_t state = { 0 };
		size_t written;

		memcpy(&point, text.bytes + i * text.char_bytes, text.char_bytes);
		written = wcrtomb(utf8 + size, point, &state);
		size += written != (size_t)-1 ? written
					      : (size_t)sprintf(utf8 + size, "\\u%04x", point);
	}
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

const struct frame *cpython_describe(struct plan *plan, const struct raw_code *code,
				     const struct process *proc, struct symbols *symbols)
{
	struct frame frame = { .name = decode_text(contents_of(code, CPYTHON_PART_NAME), symbols),
			       .file = decode_text(contents_of(code, CPYTHON_PART_FILE), symbols),
			       .line = first_line(code) };

	(void)plan;
	(void)proc;
	return frame.name ? symbols_frame(symbols, frame) : NULL;
}

/* Six bits a byte, lowest first; the lowest of all is the sign. */
static int64_t signed_varint(const uint8_t *at, const uint8_t *end)
{
	int64_t value = 0;

	for (int shift = 0; at < end && shift < 36; shift += 6) {
		value |= (int64_t)(*at & 0x3f) << shift;
		if (!(*at++ & 0x40))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* An instruction with no location of its own gets the line of the one before it. */
uint32_t cpython_line(struct plan *plan, const struct raw_code *code, uint32_t offset)
{
	struct contents table = contents_of(code, CPYTHON_PART_LINES);
	int64_t line = first_line(code);
	uint64_t covered = 0;

	(void)plan;
	for (size_t i = 0; table.bytes && i < table.length; i++) {
		unsigned form = table.bytes[i] >> 3 & 0xf;

		if (!(table.bytes[i] & ENTRY_START))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += signed_varint(table.bytes + i + 1, table.bytes + table.length);
		else if (form > FORM_SAME_LINE && form != FORM_NO_LOCATION)
			line += form - FORM_SAME_LINE;
		covered += 2 * ((table.bytes[i] & 7) + 1);
		if (offset < covered)
			return line > 0 && line <= INT_MAX ? line : 0;
	}
	return 0;
}
