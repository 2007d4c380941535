/* The inside of struct binary, for the files of this folder. */
#pragma once

#include <gelf.h>

#include "base/mem.h"
#include "elf/binary.h"

#define MAX_TABLE_BYTES (256 << 20)

/* An entry of .eh_frame_hdr: two distances from that section's start. */
struct function_entry {
	int32_t start, description;
};

struct binary {
	int fd;
	unsigned type;
	VEC(GElf_Phdr) segments;
	struct extent got[2];
	bool got_located;

	/* The rest is loaded when needed, and freed by binary_trim(). */
	Elf *elf;
	VEC(struct relocation) relocations;
	VEC(struct tls_slot) tls_slots;
	VEC(struct function_entry) functions;
	bool relocations_loaded, functions_loaded;
};

Elf *elf_of(struct binary *bin);

/* A section's contents, unless they are compressed or too large. */
Elf_Data *table_data(Elf_Scn *section, GElf_Shdr *header);

/* Moves `section` on to the next one of a type, and gives its contents. */
Elf_Data *next_table(struct binary *bin, Elf_Scn **section, unsigned type, GElf_Shdr *header);
