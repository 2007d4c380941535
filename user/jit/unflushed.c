#include "jit/unflushed.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_STREAMS 256
#define MAX_BUFFER (4 << 20)

static bool writes_to(const struct process *proc, const FILE *stream, const struct stat *file)
{
	struct stat status;
	char name[32];

	snprintf(name, sizeof(name), "fd/%d", stream->_fileno);
	return !fstatat(proc->directory, name, &status, 0) && status.st_ino == file->st_ino &&
	       status.st_dev == file->st_dev;
}

/* The writer runs on meanwhile. The bytes continue the file only if neither has changed, and if
 * they are not the ones that a flush in progress has just appended. */
static bool continues_file(const struct process *proc, uint64_t address, const FILE *stream,
			   const struct input *input, const char *bytes, size_t size)
{
	char *tail = xcalloc(size, 1);
	bool flushed = size <= input->file_size &&
		       input_copy(input, input->file_size - size, tail, size) &&
		       !memcmp(tail, bytes, size);
	struct stat status;
	FILE again;

	free(tail);
	return !flushed && !process_read(proc, address, &again, sizeof(again)) &&
	       again._IO_write_base == stream->_IO_write_base &&
	       again._IO_write_ptr == stream->_IO_write_ptr && !fstat(input->fd, &status) &&
	       (uint64_t)status.st_size == input->file_size;
}

static void read_buffer(const struct process *proc, uint64_t address, const FILE *stream,
			size_t size, struct input *input)
{
	char *bytes = xcalloc(size, 1);

	if (!process_read(proc, (uint64_t)stream->_IO_write_base, bytes, size) &&
	    continues_file(proc, address, stream, input, bytes, size))
		input_extend(input, bytes, size);
	free(bytes);
}

/* The fields of FILE that are used here are part of glibc's ABI: putc's macro is compiled in. */
void unflushed_read(const struct process *proc, uint64_t stream_list, struct input *input)
{
	struct stat file;
	uint64_t address;
	FILE stream;

	if (fstat(input->fd, &file) || process_read(proc, stream_list, &address, sizeof(address)))
		return;
	for (int i = 0; i < MAX_STREAMS && !process_read(proc, address, &stream, sizeof(stream));
	     i++, address = (uint64_t)stream._chain) {
		size_t size = (uint64_t)stream._IO_write_ptr - (uint64_t)stream._IO_write_base;

		if (size && size <= MAX_BUFFER && writes_to(proc, &stream, &file)) {
			if (input->file_size + size > input->size)
				read_buffer(proc, address, &stream, size, input);
			return;
		}
	}
}
