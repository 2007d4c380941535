#include "proc/target.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "elf/arch/arch.h"
#include "elf/debug.h"
#include "proc/libraries.h"

#define MAX_MODULES 2048
#define MAX_INTERPRETERS 4 /* a script's interpreter may be a script; the kernel allows four */

static bool same_file(int fd, const struct stat *other)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_dev == other->st_dev &&
	       status.st_ino == other->st_ino;
}

/* Segments can share a page of the file, so the offset at which a mapping starts may belong to the
 * segment before, and V8 maps a part of its code a second time. The start of .text is never in
 * doubt, so its mapping overrules any other. */
static bool find_bias(struct module *module, const struct mapping *map)
{
	struct extent text;
	uint64_t offset, address;

	if (binary_section(module->binary, ".text", &text) &&
	    !binary_offset_of(module->binary, text.address, &offset) &&
	    offset - map->offset < map->end - map->start)
		module->bias = map->start + (offset - map->offset) - text.address;
	else if (!module->mapped && !binary_address_of(module->binary, map->offset, &address))
		module->bias = map->start - address;
	else
		return false;
	return module->mapped = true;
}

static bool is_code(const struct mapping *map)
{
	return map->executable && map->inode;
}

static int open_binary(struct module *module, int fd, const char *path, struct error *err)
{
	errno = 0;
	module->binary = binary_open(fd, path, err);
	if (!module->binary && error_is_shortage(-errno))
		return fail_system(err, errno, "cannot read %s", path);
	return module->binary ? 0 : -ENOEXEC;
}

static int open_in_root(const void *proc, const char *path)
{
	struct error ignored;

	return process_open_file(proc, path, false, &ignored);
}

void target_locate_debug(struct binary *bin, const char *path, const struct process *proc)
{
	debug_locate(bin, path, proc ? open_in_root : NULL, proc);
}

/* Leaves `module->binary` NULL if the file was unmapped meanwhile, or is no program. */
static int open_mapped(struct module *module, const struct process *proc, const struct mapping *map,
		       struct binaries *binaries, struct error *err)
{
	int code;

	module->binary = binaries_find(binaries, proc, map);
	if (module->binary)
		return 0;
	code = mapping_open(proc, map, err);
	if (code >= 0 && !(code = open_binary(module, code, map->path, err)))
		binaries_add(binaries, module->binary);
	return code == -EPERM || code == -EACCES || error_is_shortage(code) ? code : 0;
}

static int add_mapped(struct target *target, const struct mapping *map, struct binaries *binaries,
		      struct error *err)
{
	struct module module = { 0 };
	int code = open_mapped(&module, target->process, map, binaries, err);

	if (!module.binary)
		return code;
	vec_each(known, &target->modules)
		if (known->binary == module.binary) {
			find_bias(known, map);
			binary_close(module.binary);
			return 0;
		}
	if (!find_bias(&module, map)) {
		binary_close(module.binary);
		return 0;
	}
	module.path = xstrdup(map->path);
	target_locate_debug(module.binary, module.path, target->process);
	vec_push(&target->modules, module);
	return 0;
}

static void put_executable_first(struct target *target)
{
	struct stat program;

	if (fstatat(target->process->directory, "exe", &program, 0))
		return;
	vec_each(module, &target->modules)
		if (same_file(binary_fd(module->binary), &program)) {
			struct module first = target->modules.items[0];

			target->modules.items[0] = *module;
			*module = first;
			return;
		}
}

int target_among(struct target *target, const struct process *proc, struct binaries *binaries,
		 struct error *err)
{
	mapping_list maps = { 0 };
	int code = mappings_read(proc, &maps);

	*target = (struct target){ .process = proc, .label = xasprintf("PID %d", proc->pid) };
	if (code)
		code = fail_system(err, code, "cannot read the memory map of PID %d", proc->pid);
	vec_each(map, &maps)
		if (!code && is_code(map) && target->modules.count < MAX_MODULES)
			code = add_mapped(target, map, binaries, err);
	mappings_free(&maps);
	if (!code && !target->modules.count)
		code = fail(err, -ESRCH,
			    "PID %d runs no " MACHINE_NAME " program, or has just ended",
			    proc->pid);
	if (code)
		target_free(target);
	else
		put_executable_first(target);
	return code;
}

int target_from_process(struct target *target, const struct process *proc, struct error *err)
{
	struct binaries binaries = { 0 };
	int code = target_among(target, proc, &binaries, err);

	binaries_free(&binaries);
	return code;
}

static int add_file(struct target *target, const char *path, struct error *err)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct module module = { 0 };
	int code;

	if (fd < 0)
		return fail_system(err, errno, "cannot open %s", path);
	code = open_binary(&module, fd, path, err);
	if (code)
		return code;
	module.path = realpath(path, NULL) ?: xstrdup(path);
	target_locate_debug(module.binary, module.path, NULL);
	vec_push(&target->modules, module);
	return 0;
}

/* Replaces the path of a script with that of its interpreter. */
static bool follow_shebang(char path[PATH_MAX])
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char line[256] = "";

	if (fd < 0)
		return false;
	if (read(fd, line, sizeof(line) - 1) < 0)
		line[0] = '\0';
	close(fd);
	return sscanf(line, "#! %255s", path) == 1;
}

int target_from_file(struct target *target, const char *path, struct error *err)
{
	library_list libraries = { 0 };
	char program[PATH_MAX];
	int code;

	*target = (struct target){ .label = xstrdup(path) };
	snprintf(program, sizeof(program), "%s", path);
	for (int i = 0; i < MAX_INTERPRETERS && follow_shebang(program); i++)
		;
	code = add_file(target, program, err);
	if (code) {
		target_free(target);
		return code;
	}
	libraries_of(target->modules.items[0].binary, target->modules.items[0].path, &libraries);
	vec_each(library, &libraries) {
		int result = code ?: add_file(target, *library, err);

		code = error_is_shortage(result) ? result : 0;
		free(*library);
	}
	vec_free(&libraries);
	if (code)
		target_free(target);
	return code;
}

bool module_locate(struct module *module, const struct process *proc)
{
	mapping_list maps = { 0 };
	struct stat status;

	if (module->mapped || fstat(binary_fd(module->binary), &status))
		return module->mapped;
	mappings_read(proc, &maps);
	/* The device in a map line is not stat's on overlayfs and btrfs, so the name stands in. */
	vec_each(map, &maps)
		if (is_code(map) &&
		    ((map->inode == status.st_ino && map->device == status.st_dev) ||
		     !strcmp(map->path, module->path)))
			find_bias(module, map);
	mappings_free(&maps);
	return module->mapped;
}

struct module *target_find_export(const struct target *target, const char *name,
				  struct symbol *found)
{
	vec_each(module, &target->modules)
		if (binary_export(module->binary, name, found))
			return module;
	return NULL;
}

const char *module_name(const struct module *module)
{
	return basename(module->path);
}

char *target_getenv(const struct target *target, const char *name)
{
	const char *value = target->argv ? getenv(name) : NULL;

	if (target->process)
		return process_getenv(target->process, name);
	return value ? xstrdup(value) : NULL;
}

bool target_has_argument(const struct target *target, const char *prefix)
{
	size_t size = 0, length = strlen(prefix);
	char *all = target->process ? process_proc_file(target->process, "cmdline", &size) : NULL;
	bool found = false;

	for (size_t at = 0; all && at < size; at += strlen(all + at) + 1)
		found |= !strncmp(all + at, prefix, length);
	for (char *const *argument = target->argv; argument && *argument; argument++)
		found |= !strncmp(*argument, prefix, length);
	free(all);
	return found;
}

bool target_has_option(const struct target *target, const char *option,
		       const char *const *variables)
{
	bool found = target_has_argument(target, option);

	for (; *variables && !found; variables++) {
		char *value = target_getenv(target, *variables);

		found = value && strstr(value, option);
		free(value);
	}
	return found;
}

int target_open_file(const struct target *target, const char *path, struct error *err)
{
	int fd;

	if (target->process)
		return process_open_file(target->process, path, false, err);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? fail(err, -errno, "cannot read %s: %m", path) : fd;
}

void target_free(struct target *target)
{
	vec_each(module, &target->modules) {
		debug_forget(module->binary, target->process);
		binary_close(module->binary);
		free(module->path);
	}
	vec_free(&target->modules);
	free(target->label);
	target->label = NULL;
}
