#include "elf/constants.h"

#include <ctype.h>
#include <string.h>

#define MAX_CONSTANT_BYTES (64 << 20)
#define MAX_MARKERS 256
#define MOST_MISSES 512 /* in a chunk; past that, the capital is not rare */

/* Capitals are rare among constants, and memchr() is many times as fast as memmem(). */
static const char *find_in(const char *bytes, size_t size, const char *text, size_t length)
{
	const char *end = bytes + size, *at = bytes, *capital;
	size_t before = 0;

	while (before < length && (text[before] < 'A' || text[before] > 'Z'))
		before++;
	for (int misses = 0; before < length && misses < MOST_MISSES; misses++) {
		if ((size_t)(end - at) < length ||
		    !(capital = memchr(at + before, text[before], end - at - length + 1)))
			return NULL;
		at = capital - before;
		if (!memcmp(at, text, length))
			return at;
		at++;
	}
	return memmem(at, end - at, text, length);
}

static uint64_t find_from(struct binary *bin, const char *where, const char *text, size_t length,
			  uint64_t from, uint64_t limit)
{
	char chunk[64 << 10];
	struct extent section;

	if (!binary_section(bin, where, &section))
		return 0;
	if (section.size < limit)
		limit = section.size;
	for (uint64_t at = from ? from - section.address : 0; at < limit;
	     at += sizeof(chunk) - length) {
		size_t size = limit - at < sizeof(chunk) ? limit - at : sizeof(chunk);
		const char *found;

		if (binary_read(bin, section.address + at, chunk, size))
			break;
		found = find_in(chunk, size, text, length);
		if (found)
			return section.address + at + (found - chunk);
	}
	return 0;
}

uint64_t constants_find(struct binary *bin, const char *text, uint64_t limit)
{
	return find_from(bin, ".rodata", text, strlen(text), 0, limit);
}

uint64_t constants_next_string(struct binary *bin, const char *text, uint64_t after)
{
	return find_from(bin, ".rodata", text, strlen(text) + 1, after ? after + 1 : 0,
			 MAX_CONSTANT_BYTES);
}

uint64_t constants_find_code(struct binary *bin, const void *bytes, size_t size)
{
	return find_from(bin, ".text", bytes, size, 0, MAX_CONSTANT_BYTES);
}

bool constants_find_version(struct binary *bin, const char *marker, char *version, size_t size)
{
	uint64_t at = 0;

	for (int i = 0; i < MAX_MARKERS && (at = find_from(bin, ".rodata", marker, strlen(marker),
							   at, MAX_CONSTANT_BYTES));
	     i++) {
		size_t length = 0;

		at += strlen(marker);
		while (length + 1 < size && !binary_read(bin, at + length, version + length, 1) &&
		       (isalnum((unsigned char)version[length]) || version[length] == '.' ||
			version[length] == '_'))
			length++;
		version[length] = '\0';
		if (isdigit((unsigned char)version[0]))
			return true;
	}
	version[0] = '\0';
	return false;
}
