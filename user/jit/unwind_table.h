/* The rows by which a process's machine stacks are unwound, and where each file's code lies. */
#pragma once

#include "arch/unwind.h"
#include "jit/modules.h"

struct unwound_file {
	const struct binary *binary;
	uint32_t first_row, rows;
};

/* Zeroed is empty. */
struct unwind_table {
	unwind_row_list rows;
	struct unwind_region *regions; /* two lists of MAX_REGIONS */
	uint32_t first_region;	       /* of the one in use */
	uint32_t *published;	       /* where BPF reads that; NULL while all is on the heap */
	VEC(struct unwound_file) files;
	uint64_t changes;
	bool is_full; /* some file's rows have found no room in BPF's memory */
};

/* Adds what has been mapped since the last call. `vm_bias` tells the VM's own file. */
void unwind_table_update(struct unwind_table *table, const struct modules *modules,
			 uint64_t vm_bias);

/* Moves the table into BPF's maps, where it goes on growing while the programs run. */
void unwind_table_move(struct unwind_table *table, struct unwind_row *rows, size_t room,
		       struct unwind_region *regions, uint32_t *first_region);

void unwind_table_free(struct unwind_table *table);
