/* Where a report goes: stdout, or a file that is replaced only by a complete report. A name that
 * ends in ".gz" is compressed; a device or a pipe is written in place. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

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

/* What tells a regular file or a pipe from all others; zeros for anything else. */
struct file_id {
	dev_t device;
	ino_t inode;
};

/* "-" is standard input. */
struct file_id input_id(const char *path);

static inline bool is_same_file(struct file_id a, struct file_id b)
{
	return a.inode && a.inode == b.inode && a.device == b.device;
}

enum harm {
	HARM_NONE,
	HARM_REPLACES,
	HARM_APPENDS, /* as after the shell's >> */
};

/* What a report to `path` would do to a file that is being read. */
enum harm outfile_harm(const char *path, const char *input);

/* Fails, with the cure, unless it would do nothing. `input` may be NULL. */
int outfile_spare(const char *path, const char *input, struct error *err);

/* Whether `path` stands for stdout, and that is a terminal. */
bool outfile_is_terminal(const char *path);

/* Whether it stands for stdout, and nobody reads that any more. A quiet source causes no write that
 * could fail. */
bool outfile_reader_left(const char *path);

/* Whether `path`, less any ".gz", ends so, in either letter case. It may be NULL. */
bool outfile_has_extension(const char *path, const char *extension);
