/* Reads a jitdump file or a perf map, record by record, while it grows. Which of the two it is
 * follows from its first bytes. */
#pragma once

#include "base/error.h"
#include "jit/input.h"

#define JIT_MAX_NAME (32 << 10)
#define JIT_MAX_SEARCH (64 << 20) /* for the next record after damage */

enum jit_format {
	JIT_UNDECIDED,
	JIT_DUMP,
	JIT_PERF_MAP,
};

/* The first five are jitdump's record types. */
enum jit_kind {
	JIT_LOAD,
	JIT_MOVE,
	JIT_DEBUG_INFO,
	JIT_CLOSE,
	JIT_UNWINDING_INFO,
	JIT_UNKNOWN,
	JIT_GARBLED,  /* a record or a line that was skipped */
	JIT_BAD_SIZE, /* the same, and the next record had to be searched for */
	JIT_KINDS,
};

/* Fields that its kind does not have are undefined, but for `address` and `size`, which are 0. */
struct jit_record {
	enum jit_kind kind;
	uint32_t type;
	uint64_t offset, time; /* a perf map has no times: 0 */
	uint32_t pid, tid;
	uint64_t address, old_address, size, index;
	const char *text; /* a LOAD's name, or what is wrong; lives until the reader is next used */
	size_t text_size;
	uint64_t text_offset; /* in a jitdump; 0 in a perf map */
};

struct jit_reader {
	struct input input;
	const char *name; /* for messages */
	enum jit_format format;
	uint64_t offset; /* of the next record */
	bool final;	 /* set by the caller: a perf map's last line needs no newline */

	uint64_t damage_offset; /* while searching */
	bool searching;

	/* jitdump */
	bool swapped, tsc;
	bool is_signed; /* by V8, whose lines are shifted and whose file names may be junk */
	bool timed;	/* whether there has been a record, for `last_time` */
	bool in_step;	/* `offset` is the end of a record that was read */
	uint32_t pid;
	uint64_t last_time;

	/* perf map */
	uint64_t loads;
	size_t unended; /* the length of a last line that was given without its newline */
};

/* Opens a file that the user has named. Returns a descriptor or a negative errno. */
int jit_file_open(const char *path, struct error *err);

/* Takes over `fd`. `name` must outlive the reader. */
void jit_reader_open(struct jit_reader *reader, int fd, const char *name);
void jit_reader_close(struct jit_reader *reader);

/* Notices what was appended. False if the file was rewritten: reading then starts again. */
bool jit_reader_poll(struct jit_reader *reader);

/* Goes back to the first record, without looking for more. */
void jit_reader_rewind(struct jit_reader *reader);

/* 1 for a record, 0 if there is no whole one yet, or a negative errno if there never will be. */
int jit_reader_next(struct jit_reader *reader, struct jit_record *record, struct error *err);

/* For a file that has been read and will not grow: 0 if it ended well, 1 with a note in `err` if it
 * ended within a record, or a negative errno if it did not get as far as its first. */
int jit_reader_finish(const struct jit_reader *reader, struct error *err);

/* Puts the sentence for a JIT_GARBLED or JIT_BAD_SIZE record in `err`. */
void jit_describe_damage(const struct jit_reader *reader, const struct jit_record *record,
			 struct error *err);
