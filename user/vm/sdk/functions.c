#include "vm/sdk/functions.h"

#include <string.h>

#include "bpf/vm/sdk/abi.h"

static const struct frame *frame_of(struct symbols *symbols, const struct sdk_entry *entry,
				    const char *texts)
{
	struct frame frame = { .name = symbols_bytes(symbols, texts, entry->name_size),
			       .line = entry->line,
			       .builtin = entry->builtin };

	if (entry->file_size)
		frame.file = symbols_bytes(symbols, texts + entry->name_size, entry->file_size);
	return symbols_frame(symbols, frame);
}

static void parse_entries(struct sdk_functions *functions)
{
	struct sdk_entry entry;
	size_t at = 0;

	while (functions->partial.count - at >= sizeof(entry)) {
		const char *texts = functions->partial.items + at + sizeof(entry);
		size_t size;

		memcpy(&entry, functions->partial.items + at, sizeof(entry));
		size = (sizeof(entry) + entry.name_size + entry.file_size + 3) & ~3UL;
		if (functions->partial.count - at < size)
			break;
		at += size;
		if (functions->frames.count < SHADOW_FUNCTION)
			vec_push(&functions->frames, frame_of(functions->symbols, &entry, texts));
	}
	functions->partial.count -= at;
	memmove(functions->partial.items, functions->partial.items + at, functions->partial.count);
}

void sdk_functions_add(struct sdk_functions *functions, uint32_t offset, const char *bytes,
		       size_t size)
{
	size_t known = functions->bytes_seen - offset;

	if (offset > functions->bytes_seen || known >= size || offset + size > SDK_NAME_BYTES)
		return;
	functions->partial.items =
		vec_reserve(functions->partial.items, &functions->partial.capacity,
			    functions->partial.count + size, 1);
	memcpy(functions->partial.items + functions->partial.count, bytes + known, size - known);
	functions->partial.count += size - known;
	functions->bytes_seen += size - known;
	parse_entries(functions);
}

const struct frame *sdk_function(const struct sdk_functions *functions, uint32_t number)
{
	return number && number <= functions->frames.count ? functions->frames.items[number - 1]
							   : NULL;
}

void sdk_functions_free(struct sdk_functions *functions)
{
	vec_free(&functions->frames);
	vec_free(&functions->partial);
}
