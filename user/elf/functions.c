#include "elf/functions.h"

#include <string.h>

#include "elf/file.h"

#define MAX_FUNCTIONS (4 << 20)
#define MAX_FRAME_BYTES (256 << 20)

/* .eh_frame_hdr as every linker writes it: version 1, a 32-bit count, and sorted pairs of signed
 * 32-bit distances. */
static const uint8_t usual_encoding[4] = { 1, 0x1b, 0x03, 0x3b };

struct index_header {
	uint8_t encoding[4];
	int32_t frames;
	uint32_t count;
};

/* The head of an FDE, whose `start` counts from that field. */
struct description {
	uint32_t length, common;
	int32_t start;
	uint32_t size;
};

static int by_start(const void *left, const void *right)
{
	const struct function_entry *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

/* musl-gcc and static links ask the linker for no index, so one is made from .eh_frame itself, with
 * distances from that section's start. Returns that start. */
static uint64_t make_index(struct binary *bin)
{
	struct description description;
	struct extent frames = { 0 };
	char *bytes;

	if (!binary_section(bin, ".eh_frame", &frames) || bin->functions_loaded ||
	    frames.size > MAX_FRAME_BYTES)
		return frames.address;
	bin->functions_loaded = true;
	bytes = xcalloc(frames.size + 1, 1);
	frames.size = binary_read_some(bin, frames.address, bytes, frames.size);
	for (uint64_t at = 0; at + sizeof(description) <= frames.size;
	     at += sizeof(description.length) + description.length) {
		uint64_t field = at + offsetof(struct description, start);

		memcpy(&description, bytes + at, sizeof(description));
		if (description.length && description.common)
			vec_push(&bin->functions,
				 (struct function_entry){ (int32_t)(field + description.start),
							  (int32_t)at });
	}
	free(bytes);
	if (bin->functions.count)
		qsort(bin->functions.items, bin->functions.count, sizeof(struct function_entry),
		      by_start);
	return frames.address;
}

/* Returns the address of the index. */
static uint64_t load_index(struct binary *bin)
{
	struct index_header header;
	struct extent index;

	if (!binary_segment(bin, PT_GNU_EH_FRAME, &index))
		return make_index(bin);
	if (bin->functions_loaded)
		return index.address;
	bin->functions_loaded = true;
	if (binary_read(bin, index.address, &header, sizeof(header)) ||
	    memcmp(header.encoding, usual_encoding, sizeof(usual_encoding)) != 0 ||
	    header.count > MAX_FUNCTIONS)
		return index.address;
	bin->functions.items = xcalloc(header.count + 1, sizeof(struct function_entry));
	if (!binary_read(bin, index.address + sizeof(header), bin->functions.items,
			 header.count * sizeof(struct function_entry)))
		bin->functions.count = header.count;
	return index.address;
}

/* The first function that starts after `address`, or the one `back` places before it. */
static struct extent function_near(struct binary *bin, uint64_t address, size_t back)
{
	uint64_t index = load_index(bin), start, at;
	size_t low = 0, high = bin->functions.count;
	struct description description;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (index + bin->functions.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low - back >= bin->functions.count)
		return (struct extent){ 0 };
	start = index + bin->functions.items[low - back].start;
	at = index + bin->functions.items[low - back].description;
	if (binary_read(bin, at, &description, sizeof(description)) ||
	    at + offsetof(struct description, start) + description.start != start)
		return (struct extent){ 0 };
	return (struct extent){ start, description.size };
}

struct extent function_around(struct binary *bin, uint64_t address)
{
	struct extent function = function_near(bin, address, 1);

	return extent_holds(function, address) ? function : (struct extent){ 0 };
}

struct extent function_after(struct binary *bin, uint64_t address)
{
	struct extent function = function_near(bin, address, 0);

	return function.address > address ? function : (struct extent){ 0 };
}
