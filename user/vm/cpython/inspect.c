/* Picks a build's table, and holds it against the sizes and offsets that the binary publishes. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "vm/cpython/cpython.h"

#define PUBLISHED_WORDS 192 /* more than _Py_DebugOffsets has */
#define LONGEST_RUN 6
#define LAST_MINOR_TO_CHANGE_FRAMES 14

/* _Py_DebugOffsets gains members with each release, so their places there are not relied on. These
 * have stayed next to each other. */
static const char *const published_runs[][LONGEST_RUN] = {
	{ "PyThreadState.prev", "PyThreadState.next", "PyThreadState.interp",
	  "PyThreadState.current_frame" },
	{ "_PyInterpreterFrame.previous", "_PyInterpreterFrame.f_executable",
	  "_PyInterpreterFrame.instr_ptr", "_PyInterpreterFrame.localsplus",
	  "_PyInterpreterFrame.owner" },
	{ "PyCodeObject.co_filename", "PyCodeObject.co_name", "PyCodeObject.co_qualname",
	  "PyCodeObject.co_linetable", "PyCodeObject.co_firstlineno", "PyCodeObject.co_argcount" },
};

/* A release that publishes its offsets has these at fixed places. They lie beyond members whose
 * size depends on how it was configured, so its word is taken over the table's. */
static const struct layout_field published_fields[] = {
	LAYOUT_FIELD(struct cpython_layout, runtime.interpreters_head,
		     "_Py_DebugOffsets.runtime_state.interpreters_head"),
	LAYOUT_FIELD(struct cpython_layout, interpreter.next,
		     "_Py_DebugOffsets.interpreter_state.next"),
	LAYOUT_FIELD(struct cpython_layout, interpreter.threads_head,
		     "_Py_DebugOffsets.interpreter_state.threads_head"),
	LAYOUT_FIELD(struct cpython_layout, interpreter.gc,
		     "_Py_DebugOffsets.interpreter_state.gc"),
	LAYOUT_FIELD(struct cpython_layout, interpreter.collecting,
		     "_Py_DebugOffsets.gc.collecting"),
};

static bool has_run(const uint64_t *words, const struct layout_table *table, const char *const *run)
{
	uint64_t wanted[LONGEST_RUN];
	size_t count = 0;

	for (; count < LONGEST_RUN && run[count]; count++)
		if (!layout_find(table, run[count], &wanted[count]))
			return false;
	for (size_t i = 0; i + count <= PUBLISHED_WORDS; i++)
		if (!memcmp(words + i, wanted, count * sizeof(*wanted)))
			return true;
	return false;
}

static bool take_published(struct binary *bin, struct cpython *python)
{
	uint64_t words[PUBLISHED_WORDS], place;

	if (binary_read(bin, python->runtime.address, words, sizeof(words)))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(published_runs); i++)
		if (!has_run(words, python->table, published_runs[i]))
			return false;
	for (size_t i = 0; i < ARRAY_SIZE(published_fields); i++) {
		const struct layout_field *field = &published_fields[i];

		if (!layout_find(python->table, field->names, &place) || place >= sizeof(words))
			return false;
		memcpy((char *)&python->at + field->offset, &words[place / sizeof(*words)],
		       field->size);
	}
	return true;
}

/* A type that has no symbol is left to the check of the running VM. */
static bool has_size(struct binary *bin, const struct cpython *python, const char *type,
		     uint64_t size)
{
	struct symbol symbol;
	uint64_t found;

	return !binary_export(bin, type, &symbol) ||
	       (!binary_read(bin, symbol.address + python->at.object.tp_basicsize, &found,
			     sizeof(found)) &&
		found == size);
}

static bool agrees(struct binary *bin, struct cpython *python, bool publishes)
{
	uint64_t frame_size, unused;

	if (!has_size(bin, python, "PyCode_Type", python->at.code.size))
		return false;
	if (python->at.frame.lasti_bytes)
		return layout_find(python->table, "sizeof(PyFrameObject)", &frame_size) &&
		       has_size(bin, python, "PyFrame_Type", frame_size);
	if (publishes)
		return take_published(bin, python);
	return !layout_find(python->table, published_fields[0].names, &unused);
}

int cpython_refuse(const struct vm *vm, const struct cpython *python, const char *why,
		   struct error *err)
{
	error_set(err, "%s runs %spython %s, %s", vm->target->label,
		  python->free_threaded ? "free-threaded " : "",
		  vm->version[0] ? vm->version : "of an unknown version", why);
	error_hint(err,
		   "vmscope reads CPython from 3.9 on; docs/layouts.md says how to add a release");
	return -ENOTSUP;
}

/* Debug information tells where a newer release has moved the fields, but not what they have come
 * to mean. It takes long to read, so a release with a table of its own goes without. */
static void correct_by_dwarf(struct cpython *python, struct binary *bin)
{
	unsigned minor;

	if (sscanf(python->table->release, "3.%3u", &minor) == 1 && minor < python->minor &&
	    minor >= LAST_MINOR_TO_CHANGE_FRAMES)
		python->table = python->corrected = layout_with_dwarf(python->table, bin);
}

/* Only as far as the one member that the code leads to. */
static void place_runtime(struct cpython *python, struct binary *bin)
{
	uint64_t offset = python->at.runtime.tstate_current,
		 member = cpython_find_current_state(bin);

	if (offset && member > offset)
		python->runtime = (struct extent){ member - offset, offset + sizeof(member) };
}

void cpython_forget(struct build *build)
{
	free(((struct cpython *)build->facts)->corrected);
}

int cpython_inspect(struct build *build, const struct vm *vm, struct error *err)
{
	struct cpython *python = build->facts = xcalloc(1, sizeof(*python));
	struct binary *bin = vm->module->binary;
	struct cpython_debug_header header;
	bool publishes = cpython_read_debug_header(bin, &header);
	const char *missing;

	python->free_threaded = publishes && header.free_threaded;
	python->runtime = cpython_find_runtime(bin);
	python->table = layout_pick(layout_tables, "cpython", vm->version,
				    python->free_threaded ? "t" : "", &build->verified);
	if (!python->table || sscanf(vm->version, "3.%3u", &python->minor) != 1)
		return cpython_refuse(vm, python, "a version whose layout vmscope does not know",
				      err);
	correct_by_dwarf(python, bin);
	missing = cpython_read_layout(python->table, &python->at);
	if (missing)
		return fail(err, -ENOTSUP,
			    "the table for python %s does not suit the walker: see %s",
			    python->table->release, missing);
	if (!python->runtime.size)
		place_runtime(python, bin);
	if (!python->runtime.size || !agrees(bin, python, publishes))
		return cpython_refuse(
			vm, python, "but its structures are not laid out as vmscope expects", err);
	/* A pre-release may differ from the release in ways that it does not publish. */
	build->verified &= !strpbrk(vm->version, "abr");
	return 0;
}
