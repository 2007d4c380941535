/* The inside of struct binary, for the files of this folder. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

#include "base/mem.h"
#include "elf/debug.h"

#define MAX_TABLE_BYTES (256 << 20)

/* An entry of .eh_frame_hdr: two distances from that section's start. */
struct function_entry {
	int32_t start, description;
};

struct debug_state {
	char *folder; /* the binary's, as the target sees it; or NULL */
	debug_opener *open;
	const void *context;
	struct binary *file;
	bool searched;
};

struct binary {
	int fd;
	unsigned sharers; /* its owners, less one */
	unsigned type;
	uint64_t entry;
	VEC(GElf_Phdr) segments;
	struct extent got[2];
	bool got_located;
	struct debug_state debug;

	/* The rest is loaded when needed, and freed by binary_trim(). */
	Elf *elf;
	Dwarf_CFI *call_frames;
	VEC(struct relocation) relocations;
	VEC(struct tls_slot) tls_slots;
	VEC(struct function_entry) functions;
	bool relocations_loaded, functions_loaded;
};

Elf *elf_of(struct binary *bin);

/* A section's contents, unless they are compressed or too large. */
Elf_Data *table_data(Elf_Scn *section, GElf_Shdr *header);

/* Of the first table of that type. A symbol's name lasts only for the visit. */
bool each_symbol_in(struct binary *bin, unsigned type, bool (*visit)(const struct symbol *, void *),
		    void *context);

/* A section's contents by its name, as table_data() gives them. */
Elf_Data *named_data(struct binary *bin, const char *name);

/* Empty if it cannot be read. */
const char *section_name(struct binary *bin, const GElf_Shdr *header);

/* The file that has its .symtab, if any does. */
struct binary *symbol_holder(struct binary *bin);

/* Whether the file has a symbol table or DWARF. */
bool binary_has_debug_data(struct binary *bin);

/* Empty if the bytes are too many. */
struct build_id build_id_from(const uint8_t *bytes, size_t size);

/* Moves `section` on to the next one of a type, and gives its contents. */
Elf_Data *next_table(struct binary *bin, Elf_Scn **section, unsigned type, GElf_Shdr *header);
