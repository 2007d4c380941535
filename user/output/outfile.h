/* Where a report goes: stdout, or a file that is replaced only by a complete report. A name that
 * ends in ".gz" is compressed; a device or a pipe is written in place. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

struct outfile;

/* `path` is NULL or "-" for stdout. Fails now if the report could not be written later. Until the
 * commit nothing is visible on disk, so a tracer that is killed leaves nothing behind. */
struct outfile *outfile_open(const char *path, struct error *err);

FILE *outfile_stream(struct outfile *file);

/* Flushes, puts the file in place, and frees. -EPIPE means that the reader has gone. */
int outfile_commit(struct outfile *file, struct error *err);

/* Frees, and leaves any existing file as it was. NULL is allowed. */
void outfile_discard(struct outfile *file);

/* Whether `path` stands for stdout, and that is a terminal. */
bool outfile_is_terminal(const char *path);

/* Whether `path`, less any ".gz", ends so, in either letter case. It may be NULL. */
bool outfile_has_extension(const char *path, const char *extension);
