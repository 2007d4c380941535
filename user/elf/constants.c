#include "elf/constants.h"

#include <string.h>

uint64_t constants_find(struct binary *bin, const char *text, uint64_t limit)
{
	char chunk[64 << 10];
	size_t length = strlen(text);
	struct extent section;

	if (!binary_section(bin, ".rodata", &section))
		return 0;
	if (section.size < limit)
		limit = section.size;
	for (uint64_t at = 0; at < limit; at += sizeof(chunk) - length) {
		size_t size = limit - at < sizeof(chunk) ? limit - at : sizeof(chunk);
		const char *found;

		if (binary_read(bin, section.address + at, chunk, size))
			break;
		found = memmem(chunk, size, text, length);
		if (found)
			return section.address + at + (found - chunk);
	}
	return 0;
}
