#include "jit/symbolizer.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "jit/demangle.h"
#include "jit/discover.h"
#include "jit/index.h"
#include "jit/modules.h"
#include "jit/unflushed.h"
#include "jit/writers.h"

#define MAX_FILES 16
#define MAX_FILE_WARNINGS 16

struct jit_file {
	char *path;
	dev_t device;
	ino_t inode;
	struct jit_reader reader;
	struct jit_index index;
	uint64_t read_ns; /* when it was last read to its end */
	uint64_t damaged;
	struct error first_damage;
	bool abandoned;
};

struct symbolizer {
	const struct process *proc;
	struct modules *modules;
	VEC(struct jit_file *) files;
	bool given; /* the one file is the user's choice */
	struct clock_pair opened;
	uint64_t refreshed_ns;
	uint64_t stream_list; /* see unflushed.h */
	const char *advice;
	bool missed;
	VEC(char *) warnings;
	char *name, *function;
};

static void warn(struct symbolizer *symbolizer, const char *sentence)
{
	vec_each(known, &symbolizer->warnings)
		if (!strcmp(*known, sentence))
			return;
	if (symbolizer->warnings.count < MAX_FILE_WARNINGS)
		vec_push(&symbolizer->warnings, xstrdup(sentence));
}

static void add_file(const char *path, int fd, const struct error *why, void *context)
{
	struct symbolizer *symbolizer = context;
	struct jit_file *file;
	struct stat status = { 0 };
	bool wanted;

	if (fd < 0) {
		warn(symbolizer, why->message);
		return;
	}
	wanted = symbolizer->files.count < MAX_FILES && !fstat(fd, &status);
	vec_each(known, &symbolizer->files)
		wanted = wanted &&
			 ((*known)->inode != status.st_ino || (*known)->device != status.st_dev);
	if (!wanted) {
		close(fd);
		return;
	}
	file = xcalloc(1, sizeof(*file));
	file->path = xstrdup(path);
	file->device = status.st_dev;
	file->inode = status.st_ino;
	jit_reader_open(&file->reader, fd, file->path);
	file->reader.final = true;
	vec_push(&symbolizer->files, file);
}

static int read_records(struct jit_file *file, struct error *err)
{
	struct jit_record record;
	int code;

	while ((code = jit_reader_next(&file->reader, &record, err)) > 0) {
		/* All that is known of a perf map's line is that it was not there last time. */
		if (file->reader.format == JIT_PERF_MAP)
			record.time = file->read_ns;
		if (record.kind >= JIT_GARBLED && !file->damaged++)
			jit_describe_damage(&file->reader, &record, &file->first_damage);
		if ((code = jit_index_add(&file->index, &file->reader, &record, err)))
			break;
	}
	return code;
}

static void read_file(struct symbolizer *symbolizer, struct jit_file *file)
{
	bool was_dump = file->reader.format == JIT_DUMP;
	uint64_t now = clock_ns();
	struct error err;

	if (!jit_reader_poll(&file->reader)) {
		file->abandoned = false;
		if (was_dump)
			jit_index_free(&file->index); /* it points at what is gone */
	}
	if (file->abandoned)
		return;
	if (symbolizer->stream_list)
		unflushed_read(symbolizer->proc, symbolizer->stream_list, &file->reader.input);
	if (read_records(file, &err) < 0) {
		warn(symbolizer, err.message);
		file->abandoned = true;
	}
	file->read_ns = now;
}

/* The user's file may still be empty, but not be something else. */
static int open_given(struct symbolizer *symbolizer, const char *path, struct error *err)
{
	int fd = jit_file_open(path, err), code;
	struct jit_file *file;

	if (fd < 0)
		return fd;
	symbolizer->given = true;
	add_file(path, fd, NULL, symbolizer);
	if (!symbolizer->files.count)
		return fail(err, -EIO, "cannot read %s", path);
	file = symbolizer->files.items[0];
	code = read_records(file, err);
	if (!code && file->reader.input.size)
		code = jit_reader_finish(&file->reader, err);
	return code;
}

struct symbolizer *symbolizer_open(const struct process *proc, const char *jit_file,
				   struct error *err)
{
	struct symbolizer *symbolizer = xcalloc(1, sizeof(*symbolizer));

	symbolizer->proc = proc;
	symbolizer->modules = modules_new();
	symbolizer->opened = clock_pair_now();
	if (jit_file && open_given(symbolizer, jit_file, err) < 0) {
		symbolizer_close(symbolizer);
		return NULL;
	}
	symbolizer_refresh(symbolizer);
	return symbolizer;
}

void symbolizer_close(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	vec_each(file, &symbolizer->files) {
		jit_index_free(&(*file)->index);
		jit_reader_close(&(*file)->reader);
		free((*file)->path);
		free(*file);
	}
	vec_each(warning, &symbolizer->warnings)
		free(*warning);
	vec_free(&symbolizer->files);
	vec_free(&symbolizer->warnings);
	modules_free(symbolizer->modules);
	free(symbolizer->name);
	free(symbolizer->function);
	free(symbolizer);
}

static void look_at_process(struct symbolizer *symbolizer, const mapping_list *maps)
{
	modules_update(symbolizer->modules, symbolizer->proc, maps);
	if (!symbolizer->given)
		jit_files_each(symbolizer->proc, maps, add_file, symbolizer);
	if (symbolizer->files.count && !symbolizer->stream_list)
		symbolizer->stream_list = modules_libc_export(symbolizer->modules, "_IO_list_all");
	vec_each(map, maps)
		if (map->executable && !symbolizer->advice)
			symbolizer->advice = jit_advice(map->path);
}

void symbolizer_refresh(struct symbolizer *symbolizer)
{
	mapping_list maps = { 0 };

	symbolizer->refreshed_ns = clock_ns();
	if (!mappings_read(symbolizer->proc, &maps) && maps.count)
		look_at_process(symbolizer, &maps);
	mappings_free(&maps);
	vec_each(file, &symbolizer->files)
		read_file(symbolizer, *file);
}

const struct modules *symbolizer_modules(const struct symbolizer *symbolizer)
{
	return symbolizer->modules;
}

static uint64_t to_ticks(const struct symbolizer *symbolizer, uint64_t time_ns)
{
	double ns_per_tick = clock_ns_per_tick(symbolizer->opened);
	struct clock_pair now = clock_pair_now();
	double ago = time_ns < now.ns ? (double)(now.ns - time_ns) / ns_per_tick : 0;

	return ago < (double)now.ticks ? now.ticks - (uint64_t)ago : 0;
}

/* Of two files of one format, the later has replaced the earlier. */
static bool lookup_jit(struct symbolizer *symbolizer, enum jit_format format, uint64_t address,
		       uint64_t time_ns, struct native_symbol *found)
{
	for (size_t i = symbolizer->files.count; i--;) {
		struct jit_file *file = symbolizer->files.items[i];

		if (file->reader.format == format &&
		    jit_index_lookup(&file->index, &file->reader, address,
				     file->reader.tsc ? to_ticks(symbolizer, time_ns) : time_ns,
				     found))
			return true;
	}
	return false;
}

bool symbolizer_lookup(struct symbolizer *symbolizer, uint64_t address, uint64_t time_ns,
		       struct native_symbol *found)
{
	/* Code that was compiled since the last refresh may have taken the place of other code. */
	if (time_ns > symbolizer->refreshed_ns && time_ns <= clock_ns())
		symbolizer_refresh(symbolizer);
	/* A perf map may be written long after its code was compiled, as Java's is. */
	if (!lookup_jit(symbolizer, JIT_DUMP, address, time_ns, found) &&
	    !lookup_jit(symbolizer, JIT_PERF_MAP, address, time_ns, found) &&
	    !modules_lookup(symbolizer->modules, address, time_ns, found) &&
	    !lookup_jit(symbolizer, JIT_PERF_MAP, address, UINT64_MAX, found)) {
		symbolizer->missed = true;
		return false;
	}
	free(symbolizer->name);
	free(symbolizer->function);
	found->name = symbolizer->name = demangle(found->name);
	symbolizer->function = found->jit ? jit_function_name(found->name) : NULL;
	found->function = symbolizer->function ?: found->name;
	return true;
}

static char *explain_misses(const struct symbolizer *symbolizer)
{
	if (symbolizer->files.count)
		return xasprintf("some native addresses have no name: they are in no ELF file and "
				 "not in %s",
				 symbolizer->files.items[symbolizer->files.count - 1]->path);
	return xasprintf(
		"JIT code has no names, because PID %d has no jitdump file or perf map: %s",
		symbolizer->proc->pid,
		symbolizer->advice ?: "make the VM write one, or give one with --jitdump");
}

void symbolizer_each_warning(const struct symbolizer *symbolizer, bool misses,
			     void (*visit)(const char *sentence, void *), void *context)
{
	char *sentence;

	vec_each(warning, &symbolizer->warnings)
		visit(*warning, context);
	vec_each(file, &symbolizer->files) {
		if (!(*file)->damaged)
			continue;
		sentence = xasprintf("%s (%" PRIu64 " skipped in all)",
				     (*file)->first_damage.message, (*file)->damaged);
		visit(sentence, context);
		free(sentence);
	}
	if (misses && symbolizer->missed) {
		sentence = explain_misses(symbolizer);
		visit(sentence, context);
		free(sentence);
	}
}
