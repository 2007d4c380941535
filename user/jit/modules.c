#include "jit/modules.h"

#include <elf.h>
#include <fnmatch.h>
#include <string.h>

#include "base/clock.h"
#include "proc/target.h"

#define MAX_FILES 512 /* each holds a descriptor */
#define MAX_REGIONS 4096
#define STILL_MAPPED UINT64_MAX

struct function {
	uint64_t address, size;
	const char *name;
};

struct mapped_file {
	uint64_t device, inode;
	char *path, *label;
	struct binary *binary; /* NULL if it is no ELF file */
	VEC(struct function) functions;
	bool loaded;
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
};

struct modules *modules_new(void)
{
	return xcalloc(1, sizeof(struct modules));
}

void modules_free(struct modules *modules)
{
	vec_each(file, &modules->files) {
		binary_close((*file)->binary);
		vec_free(&(*file)->functions);
		free((*file)->path);
		free((*file)->label);
		free(*file);
	}
	vec_free(&modules->files);
	vec_free(&modules->regions);
	free(modules);
}

static bool is_file_of(const struct mapped_file *file, const struct mapping *map)
{
	return file->inode == map->inode && file->device == map->device;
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
	file->binary = map->inode ? binary_open(fd, map->path, &ignored) : NULL;
	if (file->binary)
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
	if (modules->regions.count < MAX_REGIONS && (added.file = file_of(modules, proc, map)))
		vec_push(&modules->regions, added);
}

void modules_update(struct modules *modules, const struct process *proc, const mapping_list *maps)
{
	vec_each(map, maps)
		if (map->executable && (map->inode || !strcmp(map->path, "[vdso]")))
			note_mapping(modules, proc, map);
	vec_each(region, &modules->regions) {
		if (!region->seen && region->gone_ns == STILL_MAPPED)
			region->gone_ns = clock_ns();
		region->seen = false;
	}
}

static bool add_function(const struct symbol *symbol, void *context)
{
	struct mapped_file *file = context;

	if ((symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC) && symbol->size)
		vec_push(&file->functions,
			 (struct function){ symbol->address, symbol->size, symbol->name });
	return false;
}

/* Of aliases, the plainest (free, not __libc_free or cfree) comes last, where a search ends. */
static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return (int)strspn(b->name, "_") - (int)strspn(a->name, "_") ?: (int)strlen(b->name) - (int)strlen(a->name) ?: strcmp(b->name, a->name);
}

static const struct function *function_at(struct mapped_file *file, uint64_t address)
{
	const struct function *found;
	size_t low = 0, high;

	if (!file->loaded) {
		file->loaded = true;
		binary_each_symbol(file->binary, add_function, file);
		if (file->functions.count)
			qsort(file->functions.items, file->functions.count, sizeof(*found),
			      compare_functions);
	}
	for (high = file->functions.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (file->functions.items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	found = low ? &file->functions.items[low - 1] : NULL;
	return found && address - found->address < found->size ? found : NULL;
}

bool modules_lookup(struct modules *modules, uint64_t address, uint64_t time_ns,
		    struct native_symbol *found)
{
	vec_each(region, &modules->regions) {
		struct mapped_file *file = region->file;
		const struct function *function;
		uint64_t linked;

		if (address < region->start || address >= region->end ||
		    time_ns > region->gone_ns || (file->path && !file->binary))
			continue;
		*found = (struct native_symbol){ .name = file->label, .file = file->path };
		if (file->binary &&
		    !binary_address_of(file->binary, address - region->start + region->offset,
				       &linked) &&
		    (function = function_at(file, linked))) {
			found->name = function->name;
			found->offset = linked - function->address;
		}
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

		if (binary && region->gone_ns == STILL_MAPPED &&
		    !fnmatch("libc[.-]*", basename(region->file->path), 0) &&
		    binary_export(binary, name, &symbol) &&
		    !binary_address_of(binary, region->offset, &linked))
			return region->start - linked + symbol.address;
	}
	return 0;
}
