#include "tests/replay/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* The index of the first line at or after `address`. */
static size_t place_of(const struct memory *memory, uint64_t address)
{
	size_t low = 0, high = memory->lines.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (memory->lines.items[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static const struct line *find_line(struct memory *memory, uint64_t address)
{
	struct line fetched = { .address = address }, *line;
	size_t place = place_of(memory, address);

	if (place < memory->lines.count && memory->lines.items[place].address == address)
		return &memory->lines.items[place];
	if (!memory->fetch || !memory->fetch(memory->context, &fetched))
		return NULL;
	vec_push(&memory->lines, fetched);
	line = &memory->lines.items[place];
	memmove(line + 1, line, (memory->lines.count - 1 - place) * sizeof(*line));
	*line = fetched;
	return line;
}

bool memory_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		size_t skipped = (address + done) % LINE_BYTES;
		const struct line *line = find_line(memory, address + done - skipped);

		if (!line)
			return false;
		part = MIN(size - done, LINE_BYTES - skipped);
		memcpy((char *)buffer + done, line->bytes + skipped, part);
	}
	return true;
}

json_object *bytes_to_json(const void *bytes, size_t size)
{
	char *text = xcalloc(size + 1, 2);
	const uint8_t *byte = bytes;
	json_object *made;

	while (size && !byte[size - 1])
		size--;
	for (size_t i = 0; i < size; i++)
		sprintf(text + 2 * i, "%02x", byte[i]);
	made = json_object_new_string(text);
	free(text);
	return made;
}

void bytes_from_json(void *bytes, size_t size, json_object *text)
{
	const char *digits = json_object_get_string(text);
	size_t given = json_object_get_string_len(text) / 2;

	memset(bytes, 0, size);
	for (size_t i = 0; i < MIN(size, given); i++)
		((uint8_t *)bytes)[i] =
			strtoul((char[]){ digits[2 * i], digits[2 * i + 1], '\0' }, NULL, 16);
}

json_object *memory_to_json(const struct memory *memory)
{
	json_object *runs = json_object_new_object(), *run = NULL;

	vec_each(line, &memory->lines) {
		char address[24];

		if (!run || line[-1].address + LINE_BYTES != line->address) {
			snprintf(address, sizeof(address), "%" PRIx64, line->address);
			run = json_object_new_array();
			json_object_object_add(runs, address, run);
		}
		json_object_array_add(run, bytes_to_json(line->bytes, LINE_BYTES));
	}
	return runs;
}

void memory_from_json(struct memory *memory, json_object *runs)
{
	json_object_object_foreach(runs, address, run)
	{
		struct line line = { .address = strtoull(address, NULL, 16) };

		for (size_t i = 0; i < json_object_array_length(run); i++) {
			bytes_from_json(line.bytes, LINE_BYTES, json_object_array_get_idx(run, i));
			vec_push(&memory->lines, line);
			line.address += LINE_BYTES;
		}
	}
}
