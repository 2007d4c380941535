#include "vm/v8/names.h"

#include <limits.h>
#include <string.h>
#include <uchar.h>

#include "bpf/vm/v8/abi.h"

#define MAX_BUILTIN_SOURCE (16 << 20)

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

const struct frame *v8_describe(struct plan *plan, const struct raw_code *code,
				const struct process *proc, struct symbols *symbols)
{
	struct frame frame = { .name = part_text(symbols, code, V8_PART_NAME) ?: "(anonymous)",
			       .file = part_text(symbols, code, V8_PART_FILE),
			       .builtin = !code->parts[V8_PART_SCRIPT].bytes };

	(void)plan, (void)proc;
	return symbols_frame(symbols, frame);
}

/* Node runs its own modules from a snapshot, so their text may never have been paged in. It is in
 * the binary. Returns -1 if this source is not. */
static long lines_before(const struct binary *bin, const struct v8_script *script, size_t position)
{
	bool wide = script->wide;
	long lines = 0;
	char *chars;

	if (position >= MAX_BUILTIN_SOURCE)
		return -1;
	chars = xcalloc(position + 1, 2);
	if (binary_read(bin, script->source, chars, position << wide))
		lines = -1;
	for (size_t i = 0; lines >= 0 && i < position; i++)
		lines += unit_at(chars, i, wide) == '\n';
	free(chars);
	return lines;
}

uint32_t v8_line(struct plan *plan, const struct raw_code *code, uint32_t offset)
{
	struct v8_script script;
	long lines = -1;

	if (!(offset & V8_POSITION))
		return offset;
	if (code->parts[V8_PART_SCRIPT].bytes &&
	    code->parts[V8_PART_SCRIPT].size == sizeof(script)) {
		memcpy(&script, code->parts[V8_PART_SCRIPT].bytes, sizeof(script));
		lines = lines_before(plan->vm.module->binary, &script, offset & ~V8_POSITION);
	}
	if (lines >= 0)
		return lines + 1 + script.line_offset;
	plan_warn(plan, "Some lines are unknown, because their script's source could not be read.");
	return 0;
}
