/* Finds PHP's JIT: its file, its settings and its code. Before 8.5 it is in opcache.so. */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "arch/eval.h"
#include "elf/constants.h"
#include "proc/libraries.h"
#include "vm/php/php.h"

#define JIT_STATUS "zend_jit_status"
#define MAX_STEPS 64
#define MAX_CANDIDATES 8
#define TRIGGER_HOT_TRACE 5 /* the third digit of opcache.jit, as the manual has it */

struct module *php_jit_module(const struct target *target)
{
	struct symbol unused;

	return target_find_export(target, JIT_STATUS, &unused);
}

/* The whole string that holds `address`, as far as it fits. */
static void read_string_around(const struct binary *bin, uint64_t address, char text[PATH_MAX])
{
	uint64_t start = address;
	char before;

	while (address - start < PATH_MAX / 2 && !binary_read(bin, start - 1, &before, 1) && before)
		start--;
	if (binary_read_string(bin, start, text, PATH_MAX))
		text[0] = '\0';
}

/* The default folder of extensions is the path that ends with the API's number. */
static char *default_opcache(struct binary *program)
{
	struct symbol unused;
	char api[16], folder[PATH_MAX];
	uint64_t at = 0;

	if (!binary_export(program, PHP_MARK, &unused) ||
	    binary_export(program, JIT_STATUS, &unused))
		return NULL;
	read_string_around(program, constants_find(program, "API20", UINT64_MAX), folder);
	if (sscanf(folder, "API%8[0-9]", api) != 1)
		return NULL;
	for (int i = 0; i < MAX_CANDIDATES && (at = constants_next_string(program, api, at)); i++) {
		read_string_around(program, at, folder);
		if (folder[0] == '/')
			return xasprintf("%s/opcache.so", folder);
	}
	return NULL;
}

COMPANION(opcache, .of_program = default_opcache);

static bool is_shared_memory(const struct mapping *map)
{
	return !strcmp(map->path, "/dev/zero") || !strcmp(map->path, "/anon_hugepage");
}

/* The JIT's buffer is the end of OPcache's shared memory, and is not executable while PHP compiles
 * into it. So this gives all of that memory: the largest piece, as far as the JIT has one. */
struct extent php_jit_buffer(const struct process *proc, bool *in_use)
{
	struct extent best = { 0 }, piece = { 0 };
	mapping_list maps = { 0 };
	uint64_t inode = 0;

	*in_use = false;
	if (mappings_read(proc, &maps))
		return best;
	vec_each(map, &maps) {
		if (!is_shared_memory(map))
			continue;
		if (map->inode != inode || map->start != piece.address + piece.size)
			piece.address = map->start;
		piece.size = map->end - piece.address;
		inode = map->inode;
		if (map->executable || (!*in_use && piece.size > best.size))
			best = piece;
		*in_use |= map->executable;
	}
	mappings_free(&maps);
	return best;
}

/* The start of jit_globals. */
struct switches {
	uint8_t enabled, on, trigger;
};

/* zend_jit_status() reports the switches first, and in their order. */
uint64_t php_jit_settings(struct binary *bin)
{
	struct eval *eval = eval_export(bin, JIT_STATUS, EVAL_STRAIGHT, MAX_STEPS);
	uint64_t first = 0, address, seen = 0;
	const struct insn *insn;

	while (seen < sizeof(struct switches) && (insn = eval_next(eval))) {
		if (insn->from.kind != OPERAND_MEMORY || insn->from.size != 1 ||
		    !value_is_global(eval_operand(eval, &insn->from), &address))
			continue;
		first = first ?: address;
		seen += address == first + seen;
	}
	eval_close(eval);
	return seen == sizeof(struct switches) ? first : 0;
}

enum php_jit php_jit_mode(const struct instance *instance, uint64_t settings)
{
	struct module *module = php_jit_module(instance->vm.target);
	struct switches jit;

	if (!php_has_started(instance))
		return PHP_JIT_UNKNOWN;
	if (!module || !module_locate(module, instance->proc))
		return process_has_memory(instance->proc) ? PHP_JIT_OFF : PHP_JIT_UNKNOWN;
	if (!settings || process_read(instance->proc, module->bias + settings, &jit, sizeof(jit)))
		return PHP_JIT_UNKNOWN;
	if (!jit.enabled || !jit.on)
		return PHP_JIT_OFF;
	return jit.trigger == TRIGGER_HOT_TRACE ? PHP_JIT_TRACES : PHP_JIT_FUNCTIONS;
}
