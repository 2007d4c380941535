/* Decodes a code object's table of lines. An instruction with no line of its own gets that of the
 * one before it. */
#include <limits.h>

#include "vm/cpython/cpython.h"

#define NO_LINE (-128) /* as a step of 3.10 */

/* Since 3.11 an entry starts with the byte 1FFFFLLL: its form, and its code units less one. */
#define ENTRY_START 0x80
#define ENTRY_FORM(byte) ((byte) >> 3 & 0xf)
enum entry_form {
	FORM_SAME_LINE = 10, /* and the short forms below it; the next two add one line and two */
	FORM_NO_COLUMNS = 13,
	FORM_LONG,
	FORM_NO_LOCATION,
};

static uint32_t checked(int64_t line)
{
	return line > 0 && line <= INT_MAX ? line : 0;
}

/* Pairs of a step in bytes and a step in lines. In 3.9 the new line starts after those bytes, and
 * in 3.10 it is theirs. */
static uint32_t line_by_pairs(const struct cpython_lines *lines, uint32_t offset)
{
	bool is_lnotab = lines->format == CPYTHON_LNOTAB;
	int64_t line = lines->first_line;
	uint64_t covered = 0;

	for (size_t i = 0; i + 1 < lines->size; i += 2) {
		int step = lines->bytes[i + 1] - (lines->bytes[i + 1] > INT8_MAX ? 256 : 0);
		int64_t next = is_lnotab || step != NO_LINE ? line + step : line;

		covered += lines->bytes[i];
		if (offset < covered)
			return checked(is_lnotab ? line : next);
		line = next;
	}
	return is_lnotab ? checked(line) : 0;
}

/* Six bits a byte, lowest first. */
static int64_t next_varint(const struct cpython_lines *lines, size_t *at)
{
	int64_t value = 0;

	for (int shift = 0; *at < lines->size && shift < 36; shift += 6) {
		value |= (int64_t)(lines->bytes[*at] & 0x3f) << shift;
		if (!(lines->bytes[(*at)++] & 0x40))
			break;
	}
	return value;
}

static int64_t line_step(const struct cpython_lines *lines, size_t entry)
{
	unsigned form = ENTRY_FORM(lines->bytes[entry++]);
	int64_t value;

	if (form < FORM_NO_COLUMNS)
		return form > FORM_SAME_LINE ? form - FORM_SAME_LINE : 0;
	if (form == FORM_NO_LOCATION)
		return 0;
	value = next_varint(lines, &entry);
	return value & 1 ? -(value >> 1) : value >> 1;
}

uint32_t cpython_line_at(const struct cpython_lines *lines, uint32_t offset)
{
	int64_t line = lines->first_line;
	uint64_t covered = 0;

	if (lines->format != CPYTHON_LOCATIONS)
		return line_by_pairs(lines, offset);
	for (size_t i = 0; i < lines->size; i++) {
		if (!(lines->bytes[i] & ENTRY_START))
			continue;
		line += line_step(lines, i);
		covered += 2ULL * ((lines->bytes[i] & 7) + 1);
		if (offset < covered)
			return checked(line);
	}
	return 0;
}

/* From 1. It is 0 for an entry with no columns, or with the empty range that RESUME has. */
static uint32_t entry_column(const struct cpython_lines *lines, size_t entry)
{
	unsigned form = ENTRY_FORM(lines->bytes[entry++]);
	int64_t start, end;

	if (form == FORM_LONG) {
		next_varint(lines, &entry); /* the first line */
		next_varint(lines, &entry); /* the last */
		start = next_varint(lines, &entry) - 1;
		end = next_varint(lines, &entry) - 1;
	} else if (form < FORM_SAME_LINE && entry < lines->size) {
		start = form * 8 + (lines->bytes[entry] >> 4 & 7);
		end = start + (lines->bytes[entry] & 0xf);
	} else if (form < FORM_NO_COLUMNS && entry + 1 < lines->size) {
		start = lines->bytes[entry];
		end = lines->bytes[entry + 1];
	} else {
		return 0;
	}
	return end > 0 ? checked(start + 1) : 0;
}

uint32_t cpython_first_column(const struct cpython_lines *lines)
{
	uint32_t column = 0;

	for (size_t i = 0; lines->format == CPYTHON_LOCATIONS && i < lines->size && !column; i++)
		if (lines->bytes[i] & ENTRY_START)
			column = entry_column(lines, i);
	return column;
}
