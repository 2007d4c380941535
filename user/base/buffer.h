/* Text that grows at its end. Tens of millions of pieces a second may come, so this is inline, and
 * does without printf(). */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/mem.h"

/* Zeroed is empty; vec_free() frees it. No NUL ends it. */
struct buffer {
	char *items;
	size_t count, capacity;
};

static inline void buffer_bytes(struct buffer *buffer, const char *bytes, size_t size)
{
	if (buffer->count + size >= buffer->capacity)
		buffer->items =
			vec_reserve(buffer->items, &buffer->capacity, buffer->count + size + 1, 1);
	memcpy(buffer->items + buffer->count, bytes, size);
	buffer->count += size;
}

static inline void buffer_text(struct buffer *buffer, const char *text)
{
	buffer_bytes(buffer, text, strlen(text));
}

/* With leading zeros up to `least` digits. */
static inline void buffer_number(struct buffer *buffer, uint64_t number, unsigned base, int least)
{
	char digits[20], *end = digits + sizeof(digits), *start = end;

	do
		*--start = "0123456789abcdef"[number % base];
	while ((number /= base) || end - start < least);
	buffer_bytes(buffer, start, end - start);
}
