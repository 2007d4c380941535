#include "elf/functions.h"

#include <elf.h>
#include <string.h>

#define MAX_FUNCTIONS (4 << 20)

/* .eh_frame_hdr as every linker writes it: version 1, a 32-bit count, and pairs of signed 32-bit
 * offsets from the header. */
static const uint8_t usual_encoding[4] = { 1, 0x1b, 0x03, 0x3b };

struct index_header {
	uint8_t encoding[4];
	int32_t frames;
	uint32_t count;
};

struct index_entry {
	int32_t start, description;
};

bool functions_read(struct functions *functions, struct binary *bin)
{
	struct index_header header;
	struct index_entry *entries;
	struct extent index;
	uint64_t last = 0;

	*functions = (struct functions){ 0 };
	if (!binary_section(bin, ".text", &functions->text) ||
	    !binary_segment(bin, PT_GNU_EH_FRAME, &index) ||
	    binary_read(bin, index.address, &header, sizeof(header)) ||
	    memcmp(header.encoding, usual_encoding, sizeof(usual_encoding)) != 0 ||
	    header.count > MAX_FUNCTIONS)
		return false;
	entries = xcalloc(header.count + 1, sizeof(*entries));
	if (binary_read(bin, index.address + sizeof(header), entries,
			header.count * sizeof(*entries)))
		header.count = 0;
	for (uint32_t i = 0; i < header.count; i++) {
		uint64_t start = index.address + entries[i].start;

		if (start > last && extent_holds(functions->text, start))
			vec_push(&functions->starts, last = start);
	}
	free(entries);
	if (!last)
		return false;
	vec_push(&functions->starts, functions->text.address + functions->text.size);
	return true;
}

void functions_free(struct functions *functions)
{
	vec_free(&functions->starts);
}

struct extent functions_find(const struct functions *functions, uint64_t address)
{
	const uint64_t *starts = functions->starts.items;
	size_t low = 0, high = functions->starts.count - 1;

	if (!functions->starts.count || address < starts[low] || address >= starts[high])
		return (struct extent){ 0 };
	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (starts[middle] <= address)
			low = middle;
		else
			high = middle;
	}
	return (struct extent){ starts[low], starts[high] - starts[low] };
}
