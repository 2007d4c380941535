/* Recognises CPython, and knows where each version keeps its frames and code objects. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "vm/cpython/cpython.h"

#define OLDEST_MINOR 11
#define FINAL_RELEASE 0xf0
#define TYPE_BASIC_SIZE 32 /* tp_basicsize */

/* The start of _Py_DebugOffsets, which opens _PyRuntime since 3.13. */
struct debug_header {
	char cookie[8];
	uint64_t version, free_threaded;
};

/* In the rows of `versions`, what 3.12 and later have in common. */
#define SINCE_3_12                                                                                 \
	.executable = 0, .previous = 8, .instruction = 56, .argument_count = 52, .first_line = 68, \
	.version = 92, .filename = 112, .qualname = 128, .line_table = 136, .ascii_text = 40,      \
	.compact_text = 56, .has_entry_frames = true

static const struct version {
	struct cpython_layout layout;
	/* Where _Py_DebugOffsets publishes thread_state.current_frame, and the members of
	 * interpreter_frame from `previous` on. 0 if there is no such table. */
	unsigned published_thread, published_frame;
} versions[] = {
	/* 3.11 */
	{ { .cframe = 56,
	    .current_frame = 8,
	    .recursion = 32,
	    .executable = 32,
	    .previous = 48,
	    .instruction = 56,
	    .owner = 69,
	    .argument_count = 56,
	    .first_line = 72,
	    .filename = 112,
	    .qualname = 128,
	    .line_table = 136,
	    .first_traceable = 168,
	    .bytecode = 184,
	    .ascii_text = 48,
	    .compact_text = 72 },
	  0,
	  0 },
	/* 3.12 */
	{ { SINCE_3_12, .cframe = 56, .current_frame = 0, .recursion = 28, .owner = 70,
	    .first_traceable = 176, .bytecode = 192 },
	  0,
	  0 },
	/* 3.13 */
	{ { SINCE_3_12, .current_frame = 72, .recursion = 44, .owner = 70, .first_traceable = 184,
	    .bytecode = 200 },
	  184,
	  232 },
	/* 3.14 */
	{ { SINCE_3_12, .current_frame = 72, .recursion = 48, .owner = 74, .first_traceable = 192,
	    .bytecode = 208 },
	  208,
	  256 },
	/* 3.15 */
	{ { SINCE_3_12, .current_frame = 72, .recursion = 52, .owner = 74, .first_traceable = 192,
	    .bytecode = 208 },
	  208,
	  320 },
};

static bool read_export(const struct vm *vm, const char *name, uint64_t offset, void *buffer,
			size_t size)
{
	struct binary *bin = vm->module->binary;
	struct symbol symbol;

	return binary_export(bin, name, &symbol) &&
	       !binary_read(bin, symbol.address + offset, buffer, size);
}

/* PY_VERSION_HEX, or 0 before 3.11. */
static uint32_t version_number(const struct vm *vm)
{
	uint32_t number;

	return read_export(vm, "Py_Version", 0, &number, sizeof(number)) ? number : 0;
}

unsigned cpython_minor(const struct vm *vm)
{
	return version_number(vm) >> 16 & 0xff;
}

static void name_version(struct vm *vm)
{
	static const char *const levels[16] = { [0xa] = "a", [0xb] = "b", [0xc] = "rc" };
	uint32_t number = version_number(vm);
	const char *level = levels[number >> 4 & 0xf];
	const char *in_name = strstr(module_name(vm->module), "python");
	unsigned major, minor;

	if (number) {
		int size = snprintf(vm->version, sizeof(vm->version), "%u.%u.%u", number >> 24,
				    number >> 16 & 0xff, number >> 8 & 0xff);

		if (level)
			snprintf(vm->version + size, sizeof(vm->version) - size, "%s%u", level,
				 number & 0xf);
	} else if (in_name && sscanf(in_name, "python%2u.%2u", &major, &minor) == 2) {
		snprintf(vm->version, sizeof(vm->version), "%u.%u", major, minor);
	}
}

bool cpython_detect(struct vm *vm, const struct request *request)
{
	struct symbol eval;

	(void)request;
	vm->module = target_find_export(vm->target, "PyEval_EvalCode", &eval);
	if (!vm->module)
		return false;
	strcpy(vm->name, "python");
	name_version(vm);
	return true;
}

static bool is_free_threaded(const struct vm *vm)
{
	struct debug_header header;

	return read_export(vm, "_PyRuntime", 0, &header, sizeof(header)) &&
	       !memcmp(header.cookie, "xdebugpy", sizeof(header.cookie)) && header.free_threaded;
}

/* Whether the sizes and offsets that the binary publishes are those of the table. */
static bool agrees(const struct vm *vm, const struct version *version)
{
	const struct cpython_layout *at = &version->layout;
	uint64_t code_size, current_frame;
	struct {
		uint64_t previous, executable, instruction, locals, owner;
	} frame;

	if (!read_export(vm, "PyCode_Type", TYPE_BASIC_SIZE, &code_size, sizeof(code_size)) ||
	    code_size != at->bytecode)
		return false;
	if (!version->published_thread)
		return true;
	return read_export(vm, "_PyRuntime", version->published_thread, &current_frame,
			   sizeof(current_frame)) &&
	       read_export(vm, "_PyRuntime", version->published_frame, &frame, sizeof(frame)) &&
	       current_frame == at->current_frame && frame.previous == at->previous &&
	       frame.executable == at->executable && frame.instruction == at->instruction &&
	       frame.owner == at->owner;
}

static int refuse(const struct vm *vm, const char *what, struct error *err)
{
	error_set(err, "%s runs python %s, %s", vm->target->label,
		  vm->version[0] ? vm->version : "older than 3.11", what);
	error_hint(err, "vmscope reads the final releases of CPython 3.%d to 3.%zu, with the GIL",
		   OLDEST_MINOR, OLDEST_MINOR + ARRAY_SIZE(versions) - 1);
	return -ENOTSUP;
}

int cpython_read_layout(const struct vm *vm, struct cpython_layout *layout, struct error *err)
{
	uint32_t number = version_number(vm);
	unsigned row = cpython_minor(vm) - OLDEST_MINOR;

	if (number >> 24 != 3 || row >= ARRAY_SIZE(versions) || (number & 0xff) != FINAL_RELEASE)
		return refuse(vm, "a version whose layout vmscope does not know", err);
	if (is_free_threaded(vm))
		return refuse(vm, "in a free-threaded build", err);
	if (!agrees(vm, &versions[row]))
		return refuse(vm, "but its structures are not laid out as in that release", err);
	*layout = versions[row].layout;
	return 0;
}
