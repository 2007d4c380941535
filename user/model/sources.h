/* The source files that a recording's lines are in. */
#pragma once

#include "model/recording.h"

/* The frame whose line a row counts for: the innermost that is in a source file. NULL if it has no
 * frames. */
const struct frame *row_line(const struct row_key *key);

/* The files of those frames, hottest first, and at most MAX_SOURCES; the array is to be freed. */
const char **sources_wanted(const struct recording *rec, size_t *count);

/* Reads a file, and closes it. With `keeps_text` the text is interned, while `*room` lasts. False
 * if it is no regular file, or too large. */
bool source_read(struct source_file *source, int fd, struct symbols *symbols, bool keeps_text,
		 size_t *room);

#define SOURCES_ROOM (64UL << 20)
