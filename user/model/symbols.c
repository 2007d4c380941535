#include "model/symbols.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

const char *symbols_bytes(struct symbols *symbols, const void *bytes, size_t size)
{
	char *text = text_from_bytes(bytes, size);
	const char *kept = intern(&symbols->texts, text, strlen(text));

	free(text);
	return kept;
}

const char *symbols_text(struct symbols *symbols, const char *text)
{
	return text ? symbols_bytes(symbols, text, strlen(text)) : NULL;
}

const struct frame *symbols_frame_at(struct symbols *symbols, const struct frame *frame,
				     uint32_t line, uint32_t first_line)
{
	struct frame key;

	memset(&key, 0, sizeof(key)); /* the padding is hashed too */
	key.name = frame->name;
	key.file = frame->file;
	key.variant = frame->variant;
	key.builtin = frame->builtin;
	key.native = frame->native;
	key.line = line;
	key.first_line = first_line;
	return intern(&symbols->frames, &key, sizeof(key));
}

static void note_file(struct symbols *symbols, const char *file)
{
	intern(&symbols->known_files, &file, sizeof(file));
	if (symbols->known_files.count > symbols->files.count)
		vec_push(&symbols->files, (struct named_file){ file, strlen(file) });
}

const struct frame *symbols_frame(struct symbols *symbols, struct frame frame)
{
	frame.name = symbols_text(symbols, frame.name ?: "[unknown]");
	frame.file = symbols_text(symbols, frame.file);
	if (frame.file)
		note_file(symbols, frame.file);
	frame.variant = symbols_text(symbols, frame.variant);
	return symbols_frame_at(symbols, &frame, frame.line, frame.first_line);
}

const struct stack *symbols_stack(struct symbols *symbols, const struct frame *frame,
				  const struct stack *caller)
{
	struct stack key = { frame, caller, caller ? caller->depth + 1 : 1 };

	return intern(&symbols->stacks, &key, sizeof(key));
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
