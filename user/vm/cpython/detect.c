/* Recognises CPython and its version, also in a program that has linked it in, hidden its symbols
 * and been stripped. */
#include <stdio.h>
#include <string.h>

#include "elf/constants.h"
#include "vm/cpython/cpython.h"

/* Since 3.10 _PyRuntime has a section to itself, for the sake of tools such as this. */
#define RUNTIME_SECTION ".PyRuntime"
#define CACHE_TAG "cpython-3" /* and the minor version */
#define MAX_HOST_NAME_BYTES (1 << 20)

struct extent cpython_find_runtime(struct binary *bin)
{
	struct extent section;
	struct symbol symbol;

	if (binary_section(bin, RUNTIME_SECTION, &section))
		return section;
	if (binary_symbol(bin, "_PyRuntime", &symbol))
		return (struct extent){ symbol.address, symbol.size };
	return (struct extent){ 0 };
}

bool cpython_read_debug_header(struct binary *bin, struct cpython_debug_header *header)
{
	struct extent runtime;

	return binary_section(bin, RUNTIME_SECTION, &runtime) &&
	       !binary_read(bin, runtime.address, header, sizeof(*header)) &&
	       !memcmp(header->cookie, "xdebugpy", sizeof(header->cookie));
}

/* PY_VERSION_HEX, or 0. */
static uint32_t version_number(struct binary *bin)
{
	struct cpython_debug_header header;
	struct symbol symbol;
	uint32_t number;

	if (binary_export(bin, "Py_Version", &symbol) &&
	    !binary_read(bin, symbol.address, &number, sizeof(number)))
		return number;
	return cpython_read_debug_header(bin, &header) ? header.version : 0;
}

static void name_by_number(struct vm *vm, uint32_t number)
{
	static const char *const levels[16] = { [0xa] = "a", [0xb] = "b", [0xc] = "rc" };
	const char *level = levels[number >> 4 & 0xf];
	int size = snprintf(vm->version, sizeof(vm->version), "%u.%u.%u", number >> 24,
			    number >> 16 & 0xff, number >> 8 & 0xff);

	if (level)
		snprintf(vm->version + size, sizeof(vm->version) - size, "%s%u", level,
			 number & 0xf);
}

static void name_by_constants(struct vm *vm)
{
	char minor[8], series[16], micro[16];

	if (!constants_find_version(vm->module->binary, CACHE_TAG, minor, sizeof(minor)))
		return;
	snprintf(series, sizeof(series), "3.%u.", (uint8_t)strtoul(minor, NULL, 10));
	if (!constants_find_version(vm->module->binary, series, micro, sizeof(micro)))
		series[strlen(series) - 1] = '\0';
	snprintf(vm->version, sizeof(vm->version), "%s%s", series, micro);
}

/* 3.9 has no such section. Its built-in modules import two rare functions, which spares nearly
 * every other program the search for its cache tag. */
static bool hides_3_9(struct binary *bin)
{
	static const char forkpty[] = "forkpty", wcsxfrm[] = "wcsxfrm";
	struct extent names;
	struct symbol own;
	bool imports;
	char *text;

	if (!binary_section(bin, ".dynstr", &names) || names.size > MAX_HOST_NAME_BYTES)
		return false;
	text = xcalloc(names.size + 1, 1);
	imports = !binary_read(bin, names.address, text, names.size) &&
		  memmem(text, names.size, forkpty, sizeof(forkpty)) &&
		  memmem(text, names.size, wcsxfrm, sizeof(wcsxfrm)) &&
		  !binary_export(bin, forkpty, &own);
	free(text);
	return imports && constants_next_string(bin, CACHE_TAG "9", 0);
}

static struct module *find_module(const struct target *target)
{
	struct extent section;
	struct symbol eval;
	struct module *exporter = target_find_export(target, "PyEval_EvalCode", &eval);

	if (exporter)
		return exporter;
	vec_each(module, &target->modules)
		if (binary_section(module->binary, RUNTIME_SECTION, &section) ||
		    hides_3_9(module->binary))
			return module;
	return NULL;
}

bool cpython_detect(struct vm *vm, const struct request *request)
{
	uint32_t number;

	(void)request;
	vm->module = find_module(vm->target);
	if (!vm->module)
		return false;
	strcpy(vm->name, "python");
	number = version_number(vm->module->binary);
	if (number)
		name_by_number(vm, number);
	else
		name_by_constants(vm);
	return true;
}
