/* perf's map format: a line of ADDRESS SIZE NAME for each piece of code, the numbers in hex. */
#include <ctype.h>
#include <errno.h>

#include "jit/formats.h"

#define MAX_LINE (JIT_MAX_NAME + 64)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static const char *skip_blanks(const char *at, const char *end)
{
	while (at < end && is_blank(*at))
		at++;
	return at;
}

/* A number and the blanks around it. strtoull() would take a sign, and run past the line. */
static const char *parse_hex(const char *at, const char *end, uint64_t *value)
{
	const char *digits;

	at = skip_blanks(at, end);
	if (end - at > 2 && at[0] == '0' && (at[1] == 'x' || at[1] == 'X'))
		at += 2;
	for (digits = at, *value = 0; at < end && isxdigit((unsigned char)*at); at++) {
		if (*value >> 60)
			return NULL;
		*value = *value << 4 | (*at <= '9' ? *at - '0' : (*at | 0x20) - 'a' + 10);
	}
	return at > digits && at < end && is_blank(*at) ? skip_blanks(at, end) : NULL;
}

/* The length without trailing blanks. */
static size_t trimmed(const char *line, size_t length)
{
	while (length && is_blank(line[length - 1]))
		length--;
	return length;
}

static bool parse_line(const char *line, size_t length, struct jit_record *record)
{
	const char *end = line + trimmed(line, length);
	const char *at = parse_hex(line, end, &record->address);

	if (!at || !(at = parse_hex(at, end, &record->size)))
		return false;
	record->text = at;
	record->text_size = end - at;
	return true;
}

/* One good line near the start decides, so that a garbled first line costs only itself. */
int perfmap_start(struct jit_reader *reader)
{
	size_t size = input_available(&reader->input, 0, MAX_LINE);
	const char *bytes = input_view(&reader->input, 0, size), *newline;
	size_t first, at;
	struct jit_record record;

	if (!bytes)
		return 0;
	first = size >= 3 && !memcmp(bytes, BYTE_ORDER_MARK, 3) ? 3 : 0;
	if (memchr(bytes, 0, size < 16 ? size : 16))
		return -ENOEXEC;
	for (at = first; at < size; at = newline - bytes + 1) {
		newline = memchr(bytes + at, '\n', size - at) ?: bytes + size;
		if (parse_line(bytes + at, newline - bytes - at, &record)) {
			reader->format = JIT_PERF_MAP;
			reader->offset = first;
			return 1;
		}
	}
	return size < MAX_LINE ? 0 : -ENOEXEC;
}

/* The text up to the next newline, the end of the file, or the longest line. */
static const char *view_line(struct jit_reader *reader, size_t *length, bool *ended)
{
	size_t size = input_available(&reader->input, reader->offset, MAX_LINE);
	const char *line = size ? input_view(&reader->input, reader->offset, size) : NULL;
	const char *newline = line ? memchr(line, '\n', size) : NULL;

	*ended = newline;
	*length = newline ? (size_t)(newline - line) : size;
	return line;
}

bool perfmap_next(struct jit_reader *reader, struct jit_record *record)
{
	const char *line;
	size_t length;
	bool ended;

	while ((line = view_line(reader, &length, &ended))) {
		size_t given = reader->unended, used = trimmed(line, length);

		*record = (struct jit_record){ .kind = JIT_LOAD, .offset = reader->offset };
		if (reader->searching) {
			if (reader->offset >= reader->damage_offset + JIT_MAX_SEARCH)
				return false;
			reader->offset += length + ended;
			reader->searching = !ended;
			continue;
		}
		if (length == MAX_LINE) {
			reader->searching = true;
			reader->damage_offset = reader->offset;
			reader->unended = 0;
			return jit_damage(record, JIT_GARBLED, "it is longer than 32 kB");
		}
		if (!ended && (!reader->final || (used && used == given)))
			return false;
		/* A line without its newline may yet grow: it is then given again. */
		reader->unended = ended ? 0 : used;
		reader->offset += ended || !used ? length + ended : 0;
		if (!used || used == given)
			continue;
		if (!parse_line(line, length, record))
			return jit_damage(record, JIT_GARBLED, "it is not ADDRESS SIZE NAME");
		record->index = reader->loads++;
		return true;
	}
	return false;
}
