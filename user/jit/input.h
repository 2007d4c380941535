/* The bytes of a file that may be growing, through one bounded window. The file is untrusted and
 * may shrink at any moment, so it is read and never mapped. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INPUT_MAX_VIEW (16 << 20)

/* Zeroed, with `fd` set, is a file of which nothing has been seen yet. */
struct input {
	int fd;
	uint64_t size; /* with the bytes that are not in the file yet */
	uint64_t file_size;
	char edge[64]; /* the file's last bytes, to tell an append from a rewrite */
	struct {
		char *bytes;
		uint64_t offset;
		size_t size, capacity;
	} window, unflushed;
};

/* Takes note of the file's new size. False if what was seen before is no longer there. */
bool input_poll(struct input *input);

/* Continues the file with bytes that its writer has not flushed yet. */
void input_extend(struct input *input, const void *bytes, size_t size);

/* Copies all of `size` bytes, and leaves the window where it is. */
bool input_copy(const struct input *input, uint64_t offset, void *buffer, size_t size);

const char *input_move_window(struct input *input, uint64_t offset, size_t size);

/* `size` bytes, valid until the next view; NULL if they are not all there. */
static inline const char *input_view(struct input *input, uint64_t offset, size_t size)
{
	uint64_t skip = offset - input->window.offset;

	if (skip < input->window.size && size <= input->window.size - skip)
		return input->window.bytes + skip;
	return input_move_window(input, offset, size);
}

/* How many of `most` bytes there are at `offset`. */
static inline size_t input_available(const struct input *input, uint64_t offset, size_t most)
{
	uint64_t left = offset < input->size ? input->size - offset : 0;

	return left < most ? left : most;
}

void input_close(struct input *input);
