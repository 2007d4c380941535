#include "jit/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jit/formats.h"

int jit_file_open(const char *path, struct error *err)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct stat status;

	if (fd < 0)
		return fail(err, -errno, "cannot open %s: %m", path);
	if (!fstat(fd, &status) && S_ISREG(status.st_mode))
		return fd;
	close(fd);
	return fail_hint(err, -EINVAL,
			 "give a jitdump file or a perf map; save a pipe to a file first",
			 "%s is not a regular file", path);
}

void jit_reader_open(struct jit_reader *reader, int fd, const char *name)
{
	*reader = (struct jit_reader){ .input.fd = fd, .name = name };
	input_poll(&reader->input);
}

void jit_reader_close(struct jit_reader *reader)
{
	input_close(&reader->input);
}

void jit_reader_rewind(struct jit_reader *reader)
{
	*reader = (struct jit_reader){ reader->input, reader->name, .final = reader->final };
}

bool jit_reader_poll(struct jit_reader *reader)
{
	bool kept = input_poll(&reader->input);

	if (!kept)
		jit_reader_rewind(reader);
	return kept;
}

static int refuse_format(const struct jit_reader *reader, struct error *err)
{
	return fail_hint(
		err, -ENOEXEC,
		"a jitdump starts with \"DTiJ\" or \"JiTD\"; a perf map has lines of "
		"ADDRESS SIZE NAME",
		"%s: wrong magic number at byte offset 0: it is neither a jitdump file nor "
		"a perf map",
		reader->name);
}

static int start(struct jit_reader *reader, struct error *err)
{
	int code = jitdump_start(reader, err);

	if (code == -ENOEXEC)
		code = perfmap_start(reader);
	return code == -ENOEXEC ? refuse_format(reader, err) : code;
}

int jit_reader_next(struct jit_reader *reader, struct jit_record *record, struct error *err)
{
	int code = reader->format == JIT_UNDECIDED ? start(reader, err) : 1;

	if (code <= 0)
		return code;
	if (reader->format == JIT_DUMP ? jitdump_next(reader, record)
				       : perfmap_next(reader, record))
		return 1;
	if (reader->searching && reader->offset >= reader->damage_offset + JIT_MAX_SEARCH)
		return fail(
			err, -EBADMSG,
			"%s: no record follows within %d MB of the damage at byte offset %" PRIu64
			"; the rest is not read",
			reader->name, JIT_MAX_SEARCH >> 20, reader->damage_offset);
	return 0;
}

int jit_reader_finish(const struct jit_reader *reader, struct error *err)
{
	uint64_t size = reader->input.size;

	if (!size)
		return fail_hint(err, -ENODATA, "--follow waits for a VM to write it",
				 "%s is empty: there is no header at byte offset 0", reader->name);
	if (reader->format == JIT_UNDECIDED && reader->offset)
		return fail(err, -ENODATA,
			    "%s: the header at byte offset 0 takes %" PRIu64
			    " bytes, which is past the end of the file at %" PRIu64,
			    reader->name, reader->offset, size);
	if (reader->format == JIT_UNDECIDED)
		return refuse_format(reader, err);
	if (reader->offset >= size || reader->searching || reader->unended)
		return 0;
	error_set(err,
		  "%s is truncated: it ends at byte %" PRIu64
		  ", within the record at byte offset %" PRIu64 "; its VM may still be writing",
		  reader->name, size, reader->offset);
	return 1;
}

void jit_describe_damage(const struct jit_reader *reader, const struct jit_record *record,
			 struct error *err)
{
	error_set(err, "%s: skipped the %s at byte offset %" PRIu64 ": %s", reader->name,
		  reader->format == JIT_DUMP ? "record" : "line", record->offset, record->text);
}
