#include "model/sources.h"

#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define MAX_SOURCE_BYTES (16 << 20)

const struct frame *row_line(const struct row_key *key)
{
	const struct frame *machine = NULL;

	for (const struct stack *at = key->stack; at; at = at->caller) {
		if (!at->frame->file || at->frame->builtin)
			continue;
		if (!at->frame->native)
			return at->frame;
		machine = machine ?: at->frame;
	}
	return machine ?: key->stack ? key->stack->frame : key->function;
}

const char **sources_wanted(const struct recording *rec, size_t *count)
{
	struct rows by_file = { 0 };
	const struct row **sorted;
	const char **files;

	rows_each(row, &rec->rows) {
		const struct frame *frame = row_line(&row->key);

		if (frame && frame->file && frame->line && (row->key.stack || rec->grain))
			rows_add(&by_file, &(struct row_key){ .op = frame->file }, row->value);
	}
	sorted = rows_sorted(&by_file);
	*count = rows_count(&by_file) < MAX_SOURCES ? rows_count(&by_file) : MAX_SOURCES;
	files = xcalloc(*count, sizeof(*files));
	for (size_t i = 0; i < *count; i++)
		files[i] = sorted[i]->key.op;
	free(sorted);
	rows_free(&by_file);
	return files;
}

bool source_read(struct source_file *source, int fd, struct symbols *symbols, bool keeps_text,
		 size_t *room)
{
	struct stat status;
	char *bytes = NULL;
	ssize_t size = -1;

	if (!fstat(fd, &status) && S_ISREG(status.st_mode) && status.st_size <= MAX_SOURCE_BYTES &&
	    (size_t)status.st_size <= *room) {
		bytes = xcalloc(status.st_size + 1, 1);
		size = read(fd, bytes, status.st_size);
	}
	close(fd);
	if (size >= 0) {
		*room -= size;
		source->bytes = size;
		source->crc32 = crc32(0, (const Bytef *)bytes, size);
		source->text = keeps_text ? symbols_bytes(symbols, bytes, size) : NULL;
	}
	free(bytes);
	return size >= 0;
}
