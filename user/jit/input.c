#include "jit/input.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"

#define WINDOW_BYTES (256 << 10) /* stays in the second-level cache */

static bool read_edge(const struct input *input, char *edge)
{
	size_t size = MIN(input->file_size, sizeof(input->edge));

	memset(edge, 0, sizeof(input->edge));
	return pread(input->fd, edge, size, input->file_size - size) == (ssize_t)size;
}

bool input_poll(struct input *input)
{
	char edge[sizeof(input->edge)];
	bool kept = read_edge(input, edge) && !memcmp(edge, input->edge, sizeof(edge));
	struct stat status;

	if (!kept)
		input->size = input->window.size = input->unflushed.size = 0;
	input->file_size = fstat(input->fd, &status) ? 0 : status.st_size;
	input->size = MAX(input->size, input->file_size);
	read_edge(input, input->edge);
	return kept;
}

void input_extend(struct input *input, const void *bytes, size_t size)
{
	if (input->file_size + size <= input->size)
		return;
	free(input->unflushed.bytes);
	input->unflushed.bytes = xmemdup(bytes, size);
	input->unflushed.offset = input->file_size;
	input->unflushed.size = size;
	input->size = input->file_size + size;
}

bool input_copy(const struct input *input, uint64_t offset, void *buffer, size_t size)
{
	uint64_t skip = offset - input->window.offset;
	size_t stored = offset < input->file_size ? MIN(size, input->file_size - offset) : 0;

	if (skip < input->window.size && size <= input->window.size - skip) {
		memcpy(buffer, input->window.bytes + skip, size);
		return true;
	}
	if (input_available(input, offset, size) < size ||
	    (stored && pread(input->fd, buffer, stored, offset) != (ssize_t)stored))
		return false;
	if (stored == size)
		return true;
	skip = offset + stored - input->unflushed.offset;
	if (skip > input->unflushed.size || size - stored > input->unflushed.size - skip)
		return false;
	memcpy((char *)buffer + stored, input->unflushed.bytes + skip, size - stored);
	return true;
}

const char *input_move_window(struct input *input, uint64_t offset, size_t size)
{
	size_t filled = input_available(input, offset, MAX(size, WINDOW_BYTES));

	if (size > filled || size > INPUT_MAX_VIEW)
		return NULL;
	input->window.bytes = vec_reserve(input->window.bytes, &input->window.capacity, filled, 1);
	input->window.size = 0;
	if (!input_copy(input, offset, input->window.bytes, filled))
		return NULL;
	input->window.offset = offset;
	input->window.size = filled;
	return input->window.bytes;
}

void input_close(struct input *input)
{
	close(input->fd);
	free(input->window.bytes);
	free(input->unflushed.bytes);
}
