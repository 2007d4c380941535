/* Puts some bytes through everything that reads a jitdump file or a perf map. The fuzz targets and
 * the property tests share it. */
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "jit/index.h"
#include "jit/listing.h"

static inline void append(int fd, const void *bytes, size_t size)
{
	if (write(fd, bytes, size) != (ssize_t)size)
		abort();
}

static inline void exercise_records(struct jit_reader *reader, struct jit_index *index,
				    struct listing *listing)
{
	struct native_symbol symbol;
	struct jit_record record;
	struct error err;

	jit_reader_poll(reader);
	while (jit_reader_next(reader, &record, &err) > 0) {
		if (record.offset >= reader->input.size)
			abort();
		if (record.kind >= JIT_GARBLED) {
			jit_describe_damage(reader, &record, &err);
			continue;
		}
		listing->json = !listing->json;
		listing_record(listing, reader, &record);
		if (record.kind == JIT_LOAD)
			listing_count(listing, &record);
		jit_index_add(index, reader, &record, &err);
		if (jit_index_lookup(index, reader, record.address + record.size / 2, record.time,
				     &symbol))
			listing_symbol(listing, record.address, &symbol);
	}
	jit_reader_finish(reader, &err);
}

/* The file is `head`, then `bytes` in two parts, as if a VM were writing it. */
static inline void exercise_jit_file(const void *head, size_t head_size, const uint8_t *bytes,
				     size_t size)
{
	struct listing listing = { .out = fopen("/dev/null", "w") };
	int fd = memfd_create("jit", MFD_CLOEXEC);
	struct jit_index index = { 0 };
	struct jit_reader reader;

	append(fd, head, head_size);
	jit_reader_open(&reader, fd, "input");
	reader.final = size % 2;
	append(fd, bytes, size / 2);
	exercise_records(&reader, &index, &listing);
	append(fd, bytes + size / 2, size - size / 2);
	exercise_records(&reader, &index, &listing);
	listing_totals(&listing);
	fclose(listing.out);
	listing_free(&listing);
	jit_index_free(&index);
	jit_reader_close(&reader);
}
