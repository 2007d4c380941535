/* The ELF files that a process has mapped, now or earlier, and the functions in them. */
#pragma once

#include "jit/symbolizer.h"
#include "proc/maps.h"

struct modules;

struct modules *modules_new(void);
void modules_free(struct modules *modules);

/* Takes note of the executable mappings. Their files stay open, so that names can be read after
 * the process has ended. */
void modules_update(struct modules *modules, const struct process *proc, const mapping_list *maps);

/* A count that grows when code is mapped or unmapped. */
uint64_t modules_changes(const struct modules *modules);

struct mapped_code {
	uint64_t start, end, bias;
	struct binary *binary; /* the same for each mapping of a file, as long as `modules` lives */
};

void modules_each_mapped(const struct modules *modules,
			 void (*visit)(const struct mapped_code *, void *), void *context);

/* A function that has no symbol is named by its start, as "libc.so.6+0x2d040", and code that is in
 * no function after its file, as "[libc.so.6]". */
bool modules_lookup(struct modules *modules, uint64_t address, uint64_t time_ns,
		    struct native_symbol *found);

/* The run-time address of a symbol of the C library that is mapped now, or 0. */
uint64_t modules_libc_export(struct modules *modules, const char *name);
