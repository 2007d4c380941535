/* A process's memory mappings, and the files behind them. */
#pragma once

#include <sys/stat.h>

#include "proc/process.h"

struct mapping {
	uint64_t start, end, offset;
	uint64_t device, inode; /* inode 0: no file */
	bool executable;
	char *path; /* as the target sees it, without " (deleted)"; may be empty */
};

typedef VEC(struct mapping) mapping_list;

/* Replaces the list's contents. The mappings come by address. */
int mappings_read(const struct process *proc, mapping_list *maps);
void mappings_free(mapping_list *maps);

/* The path in the map line may be deleted, replaced or in another mount namespace; map_files
 * always leads to the inode that is running. Returns a descriptor or a negative errno. */
int mapping_open(const struct process *proc, const struct mapping *map, struct error *err);
int mapping_status(const struct process *proc, const struct mapping *map, struct stat *status);

/* Changes when the process maps or unmaps a file's code. */
uint64_t mappings_code_hash(const struct process *proc);
