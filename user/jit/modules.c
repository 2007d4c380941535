#include "jit/modules.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "elf/function_names.h"
#include "elf/functions.h"
#include "proc/target.h"

#define MAX_FILES 512 /* each holds a descriptor */
#define MAX_MAPPINGS 4096
#define MAX_VDSO_BYTES (1 << 20)
#define STILL_MAPPED UINT64_MAX

struct mapped_file {
	uint64_t device, inode;
	char *path, *label;
	struct binary *binary;	      /* NULL if it is no ELF file */
	struct function_names *names; /* NULL until one is asked for */
};

struct region {
	uint64_t start, end, offset;
	uint64_t gone_ns; /* when it was first missed */
	struct mapped_file *file;
	bool seen;
};

struct modules {
	VEC(struct mapped_file *) files;
	VEC(struct region) regions; /* oldest first */
	uint64_t changes;
	char *unnamed;
};

struct modules *modules_new(void)
{
	return xcalloc(1, sizeof(struct modules));
}

void modules_free(struct modules *modules)
{
	vec_each(file, &modules->files) {
		function_names_close((*file)->names);
		binary_close((*file)->binary);
		free((*file)->path);
		free((*file)->label);
		free(*file);
	}
	vec_free(&modules->files);
	vec_free(&modules->regions);
	free(modules->unnamed);
	free(modules);
}

static bool is_file_of(const struct mapped_file *file, const struct mapping *map)
{
	return file->inode == map->inode && file->device == map->device;
}

/* The kernel's library is a whole ELF file, but only in memory. */
static struct binary *open_vdso(const struct process *proc, const struct mapping *map)
{
	size_t size = map->end - map->start;
	int fd = size <= MAX_VDSO_BYTES ? memfd_create("vdso", MFD_CLOEXEC) : -1;
	struct error ignored;
	char *bytes;

	if (fd < 0)
		return NULL;
	bytes = xcalloc(size, 1);
	if (process_read(proc, map->start, bytes, size) || write(fd, bytes, size) < 0) {
		close(fd);
		fd = -1;
	}
	free(bytes);
	return fd < 0 ? NULL : binary_open(fd, map->path, &ignored);
}

static struct mapped_file *file_of(struct modules *modules, const struct process *proc,
				   const struct mapping *map)
{
	struct mapped_file *file;
	struct error ignored;
	int fd = -1;

	vec_each(known, &modules->files)
		if (is_file_of(*known, map))
			return *known;
	if (modules->files.count >= MAX_FILES ||
	    (map->inode && (fd = mapping_open(proc, map, &ignored)) < 0))
		return NULL;
	file = xcalloc(1, sizeof(*file));
	file->device = map->device;
	file->inode = map->inode;
	file->path = map->inode ? xstrdup(map->path) : NULL;
	file->label = map->inode ? xasprintf("[%s]", basename(map->path)) : xstrdup(map->path);
	file->binary = map->inode ? binary_open(fd, map->path, &ignored) : open_vdso(proc, map);
	if (file->binary && map->inode)
		target_locate_debug(file->binary, map->path, proc);
	vec_push(&modules->files, file);
	return file;
}

static void note_mapping(struct modules *modules, const struct process *proc,
			 const struct mapping *map)
{
	struct region added = { map->start, map->end, map->offset, STILL_MAPPED, NULL, true };

	vec_each(region, &modules->regions)
		if (region->start == map->start && region->end == map->end &&
		    region->offset == map->offset && region->gone_ns == STILL_MAPPED &&
		    is_file_of(region->file, map)) {
			region->seen = true;
			return;
		}
	if (modules->regions.count < MAX_MAPPINGS && (added.file = file_of(modules, proc, map))) {
		vec_push(&modules->regions, added);
		modules->changes++;
	}
}

void modules_update(struct modules *modules, const struct process *proc, const mapping_list *maps)
{
	vec_each(map, maps)
		if (map->executable && (map->inode || !strcmp(map->path, "[vdso]")))
			note_mapping(modules, proc, map);
	vec_each(region, &modules->regions) {
		if (!region->seen && region->gone_ns == STILL_MAPPED) {
			region->gone_ns = clock_ns();
			modules->changes++;
		}
		region->seen = false;
	}
}

uint64_t modules_changes(const struct modules *modules)
{
	return modules->changes;
}

void modules_each_mapped(const struct modules *modules,
			 void (*visit)(const struct mapped_code *, void *), void *context)
{
	vec_each(region, &modules->regions) {
		struct binary *binary = region->file->binary;
		uint64_t linked;

		if (binary && region->gone_ns == STILL_MAPPED &&
		    !binary_code_at(binary, region->offset, region->end - region->start, &linked))
			visit(&(struct mapped_code){ region->start, region->end,
						     region->start - linked, binary },
			      context);
	}
}

static void name_function(struct modules *modules, struct mapped_file *file, uint64_t linked,
			  struct native_symbol *found)
{
	struct symbol symbol;
	struct extent function;

	if (!file->names)
		file->names = function_names_open(file->binary);
	if (function_names_find(file->names, linked, &symbol)) {
		found->name = symbol.name;
		found->offset = linked - symbol.address;
	} else if ((function = function_around(file->binary, linked)).size) {
		free(modules->unnamed);
		found->name = modules->unnamed = xasprintf(
			"%s+0x%" PRIx64, basename(file->path ?: file->label), function.address);
		found->offset = linked - function.address;
	}
}

bool modules_lookup(struct modules *modules, uint64_t address, uint64_t time_ns,
		    struct native_symbol *found)
{
	vec_each(region, &modules->regions) {
		struct mapped_file *file = region->file;
		uint64_t linked;

		if (address < region->start || address >= region->end ||
		    time_ns > region->gone_ns || (file->path && !file->binary))
			continue;
		*found = (struct native_symbol){ .name = file->label, .file = file->path };
		if (file->binary &&
		    !binary_address_of(file->binary, address - region->start + region->offset,
				       &linked))
			name_function(modules, file, linked, found);
		return true;
	}
	return false;
}

uint64_t modules_libc_export(struct modules *modules, const char *name)
{
	vec_each(region, &modules->regions) {
		struct binary *binary = region->file->binary;
		struct symbol symbol;
		uint64_t linked;

		if (binary && region->file->path && region->gone_ns == STILL_MAPPED &&
		    !fnmatch("libc[.-]*", basename(region->file->path), 0) &&
		    binary_export(binary, name, &symbol) &&
		    !binary_address_of(binary, region->offset, &linked))
			return region->start - linked + symbol.address;
	}
	return 0;
}
