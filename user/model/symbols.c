#include "model/symbols.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"

#define PREFETCHED_FRAMES 16 /* further in, most stacks are their callers' only callees */

static bool is_ascii(const char *bytes, size_t size)
{
	while (size && (signed char)bytes[size - 1] > 0)
		size--;
	return !size;
}

const char *symbols_bytes(struct symbols *symbols, const void *bytes, size_t size)
{
	const char *kept;
	char *text;

	if (is_ascii(bytes, size))
		return intern(&symbols->texts, size ? bytes : "", size);
	text = text_from_bytes(bytes, size);
	kept = intern(&symbols->texts, text, strlen(text));
	free(text);
	return kept;
}

const char *symbols_text(struct symbols *symbols, const char *text)
{
	return text ? symbols_bytes(symbols, text, strlen(text)) : NULL;
}

static void note_file(struct symbols *symbols, const char *file)
{
	intern(&symbols->known_files, &file, sizeof(file));
	if (symbols->known_files.count > symbols->files.count)
		vec_push(&symbols->files, (struct named_file){ file, strlen(file) });
}

const struct frame *symbols_frame_at(struct symbols *symbols, const struct frame *frame,
				     uint32_t line, uint32_t first_line)
{
	struct frame key, *kept;

	memset(&key, 0, sizeof(key)); /* the padding is hashed too */
	key.name = frame->name;
	key.file = frame->file;
	key.variant = frame->variant;
	key.builtin = frame->builtin;
	key.native = frame->native;
	key.line = line;
	key.first_line = first_line;
	kept = intern_entry(&symbols->frames, &key, offsetof(struct frame, number), sizeof(key));
	if (kept->number)
		return kept;
	kept->number = symbols->frames.count;
	if (kept->file)
		note_file(symbols, kept->file);
	return kept;
}

const struct frame *symbols_frame(struct symbols *symbols, struct frame frame)
{
	frame.name = symbols_text(symbols, frame.name ?: "[unknown]");
	frame.file = symbols_text(symbols, frame.file);
	frame.variant = symbols_text(symbols, frame.variant);
	return symbols_frame_at(symbols, &frame, frame.line, frame.first_line);
}

static uint32_t hash_call(uint32_t caller_hash, const struct frame *frame)
{
	uint64_t word = (uintptr_t)frame ^ (uint64_t)caller_hash << 32;

	return hash_bytes(&word, sizeof(word));
}

/* Most stacks have one callee. Their caller finds it, so the table holds only the others. */
const struct stack *symbols_stack(struct symbols *symbols, const struct frame *frame,
				  const struct stack *caller)
{
	struct stack key = { frame, caller, caller ? caller->depth + 1 : 1,
			     hash_call(caller ? caller->hash : 0, frame), NULL },
		     *first;

	if (caller && !caller->first_callee) {
		first = interner_alloc(&symbols->stacks, sizeof(key));
		*first = key;
		((struct stack *)caller)->first_callee = first;
		return first;
	}
	if (caller && caller->first_callee->frame == frame)
		return caller->first_callee;
	return intern_hashed(&symbols->stacks, key.hash, &key, offsetof(struct stack, first_callee),
			     sizeof(key));
}

const struct stack *symbols_stack_of(struct symbols *symbols, const struct frame *const *frames,
				     size_t count)
{
	const struct stack *stack = NULL;
	uint32_t hashes[PREFETCHED_FRAMES] = { 0 };
	size_t outer = 0;

	for (uint32_t hash = 0; outer < count && outer < PREFETCHED_FRAMES; outer++)
		hashes[outer] = hash = hash_call(hash, frames[count - 1 - outer]);
	interner_prefetch(&symbols->stacks, hashes, outer);
	while (count)
		stack = symbols_stack(symbols, frames[--count], stack);
	return stack;
}

const struct operands *symbols_operands(struct symbols *symbols, struct operands operands)
{
	return intern(&symbols->operands, &operands, sizeof(operands));
}

size_t symbols_memory(const struct symbols *symbols)
{
	return symbols->texts.bytes + symbols->frames.bytes + symbols->stacks.bytes +
	       symbols->operands.bytes;
}

void symbols_free(struct symbols *symbols)
{
	interner_free(&symbols->texts);
	interner_free(&symbols->frames);
	interner_free(&symbols->stacks);
	interner_free(&symbols->operands);
	interner_free(&symbols->known_files);
	vec_free(&symbols->files);
}
