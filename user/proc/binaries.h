/* The ELF files that several processes have mapped, each opened and read once. */
#pragma once

#include "elf/binary.h"
#include "proc/maps.h"

/* Zeroed is empty. */
struct binaries {
	struct known_binary *table;
	bool is_used; /* since the last tidying */
};

/* The file of a mapping, to be closed; NULL if it is new. */
struct binary *binaries_find(struct binaries *binaries, const struct process *proc,
			     const struct mapping *map);
void binaries_add(struct binaries *binaries, struct binary *bin);

/* Closes those that nobody else holds, and frees the tables of the rest. */
void binaries_tidy(struct binaries *binaries);
void binaries_free(struct binaries *binaries);
