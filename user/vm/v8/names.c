#include "vm/v8/names.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <uchar.h>

#include "bpf/vm/v8/abi.h"

#define MAX_BUILTIN_SOURCE (16 << 20)
#define MAX_LEAD 40 /* the indentation and keywords before a function that is first on its line */

static char16_t unit_at(const char *chars, size_t index, bool wide)
{
	char16_t unit = 0;

	memcpy(&unit, chars + (index << wide), 1 << wide);
	return unit;
}

const char *v8_text(struct symbols *symbols, const char *segments, size_t size)
{
	char *text = xcalloc(size + 1, MB_LEN_MAX);
	struct v8_segment segment;
	mbstate_t state = { 0 };
	const char *interned;
	size_t length = 0;

	for (size_t at = 0; at + sizeof(segment) <= size; at += segment.bytes) {
		memcpy(&segment, segments + at, sizeof(segment));
		at += sizeof(segment);
		if (segment.bytes > size - at)
			break;
		for (size_t i = 0; i < segment.bytes / (segment.wide ? 2U : 1U); i++) {
			char16_t unit = unit_at(segments + at, i, segment.wide);
			size_t added = c16rtomb(text + length, unit, &state);

			if (added == (size_t)-1) { /* half of a surrogate pair */
				state = (mbstate_t){ 0 };
				added = c16rtomb(text + length, u'\ufffd', &state);
			}
			length += added;
		}
	}
	interned = length ? symbols_bytes(symbols, text, length) : NULL;
	free(text);
	return interned;
}

static const char *part_text(struct symbols *symbols, const struct raw_code *code, int part)
{
	return code->parts[part].bytes
		       ? v8_text(symbols, code->parts[part].bytes, code->parts[part].size)
		       : NULL;
}

struct place {
	uint32_t line, column; /* from 1; 0 if unknown */
};

/* Node runs its own modules from a snapshot, so their text may never have been paged in. It is in
 * the binary. */
static struct place place_in_binary(const struct binary *bin, const struct v8_script *script,
				    size_t position)
{
	struct place place = { 1 + script->line_offset, 1 };
	bool wide = script->wide;
	char *chars;

	if (!bin || position >= MAX_BUILTIN_SOURCE)
		return (struct place){ 0 };
	chars = xcalloc(position + 1, 2);
	if (binary_read(bin, script->source, chars, position << wide))
		place = (struct place){ 0 };
	for (size_t i = 0; place.column && i < position; i++)
		if (unit_at(chars, i, wide) == '\n')
			place = (struct place){ place.line + 1, 1 };
		else
			place.column++;
	free(chars);
	return place;
}

static struct v8_script script_of(const struct raw_code *code)
{
	struct v8_script script = { 0 };

	if (code->parts[V8_PART_SCRIPT].bytes && code->parts[V8_PART_SCRIPT].size == sizeof(script))
		memcpy(&script, code->parts[V8_PART_SCRIPT].bytes, sizeof(script));
	return script;
}

/* Functions with no name, and namesakes in a minified script, differ only in their column. */
static bool needs_column(const char *name, uint32_t column)
{
	return column > (name ? strlen(name) + MAX_LEAD : 0);
}

const struct frame *v8_describe(struct instance *instance, const struct raw_code *code,
				struct symbols *symbols)
{
	struct v8_script script = script_of(code);
	struct place start = { script.start, script.column };
	const char *name = part_text(symbols, code, V8_PART_NAME);
	char column[32];

	if (script.start & V8_POSITION)
		start = place_in_binary(instance->vm.module->binary, &script,
					script.start & ~V8_POSITION);
	snprintf(column, sizeof(column), "column %u", start.column);
	return symbols_frame(symbols,
			     (struct frame){
				     .name = name ?: "(anonymous)",
				     .file = part_text(symbols, code, V8_PART_FILE),
				     .line = start.line,
				     .builtin = !code->parts[V8_PART_SCRIPT].bytes,
				     .variant = needs_column(name, start.column) ? column : NULL,
			     });
}

uint32_t v8_line(struct instance *instance, const struct raw_code *code, uint32_t offset)
{
	struct v8_script script = script_of(code);
	uint32_t line;

	if (!(offset & V8_POSITION))
		return offset;
	line = place_in_binary(instance->vm.module->binary, &script, offset & ~V8_POSITION).line;
	if (!line)
		instance_warn(instance, "Some lines are unknown, because their script's source "
					"could not be read.");
	return line;
}
