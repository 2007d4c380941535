/* An ELF file for this CPU, read by link-time address. The file is untrusted and may shrink at any
 * moment, so it is read and never mapped. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct binary;

struct symbol {
	const char *name; /* lives until binary_trim() */
	uint64_t address, size;
	unsigned type; /* STT_FUNC, STT_OBJECT, STT_TLS and so on */
};

struct extent {
	uint64_t address, size;
};

static inline bool extent_holds(struct extent extent, uint64_t address)
{
	return address - extent.address < extent.size;
}

/* Takes over `fd`, also on failure. `name` is for messages. */
struct binary *binary_open(int fd, const char *name, struct error *err);
void binary_close(struct binary *bin);

/* Gives it one more owner, who closes it too. */
struct binary *binary_share(struct binary *bin);
bool binary_is_shared(const struct binary *bin);

/* Frees the tables that look-ups have loaded. They load again when needed. */
void binary_trim(struct binary *bin);

int binary_fd(const struct binary *bin);
uint64_t binary_entry(const struct binary *bin);
bool binary_is_position_independent(const struct binary *bin);

/* These return 0, or a negative errno if the file has no such bytes. */
int binary_offset_of(const struct binary *bin, uint64_t address, uint64_t *offset);
int binary_address_of(const struct binary *bin, uint64_t offset, uint64_t *address);
int binary_read(const struct binary *bin, uint64_t address, void *buffer, size_t size);

/* The same for the start of a mapping of code, whose first page may begin in another segment. */
int binary_code_at(const struct binary *bin, uint64_t offset, uint64_t size, uint64_t *address);

/* Reads up to the end of the segment, and returns how many bytes it got. */
size_t binary_read_some(const struct binary *bin, uint64_t address, void *buffer, size_t size);

/* Fails if no NUL comes within `size` bytes. */
int binary_read_string(const struct binary *bin, uint64_t address, char *buffer, size_t size);

/* The link-time address that the pointer at `address` holds once the file is relocated. */
int binary_read_pointer(struct binary *bin, uint64_t address, uint64_t *value);

/* A defined symbol of .dynsym or .symtab or, in a stripped file, of its debug file (debug.h). */
bool binary_symbol(struct binary *bin, const char *name, struct symbol *found);

/* The same in .dynsym alone: far cheaper in a large file, so use it to recognise one. */
bool binary_export(struct binary *bin, const char *name, struct symbol *found);

/* Visits every defined symbol until `visit` returns true, and returns whether it did. A name lasts
 * only for its visit. */
bool binary_each_symbol(struct binary *bin, bool (*visit)(const struct symbol *, void *),
			void *context);
bool binary_each_export(struct binary *bin, bool (*visit)(const struct symbol *, void *),
			void *context);

bool binary_section(struct binary *bin, const char *name, struct extent *found);

/* The program header of a type such as PT_TLS or PT_INTERP, with its size in memory. */
bool binary_segment(const struct binary *bin, unsigned type, struct extent *found);

/* Of its thread-local variables; the size is padded to the alignment. */
uint64_t binary_tls_size(const struct binary *bin);
uint64_t binary_tls_alignment(const struct binary *bin);

/* libdw's reader of .eh_frame, or NULL. It lives until binary_trim(). */
struct Dwarf_CFI_s *binary_call_frames(struct binary *bin);

struct note {
	unsigned type;
	const void *data; /* may be unaligned; lives until binary_trim() */
	size_t size;
	uint64_t address; /* of the data; 0 if the note is not loaded */
};

/* Visits every note of one owner until `visit` returns true, and returns whether it did. */
bool binary_each_note(struct binary *bin, const char *owner,
		      bool (*visit)(const struct note *, void *), void *context);

/* A pointer that the dynamic linker fills in with an address in this same file. */
struct relocation {
	uint64_t address, value;
};

/* All of them, by address. The array lives until binary_trim(). */
const struct relocation *binary_relocations(struct binary *bin, size_t *count);

/* Whether an address is in the GOT, and what the entry there holds if that is in this file. */
bool binary_got_holds(struct binary *bin, uint64_t address);
bool binary_got_entry(struct binary *bin, uint64_t address, uint64_t *value);

/* A place in the GOT through which a library finds one of its own thread-local variables. */
struct tls_slot {
	uint64_t address;
	uint64_t offset; /* of the variable, among the library's */
	enum tls_slot_kind {
		TLS_SLOT_DISTANCE,   /* from the thread pointer */
		TLS_SLOT_DESCRIPTOR, /* a function and its argument */
		TLS_SLOT_MODULE,     /* the library's number, then the offset */
	} kind;
};

/* All of them, or the one at an address. They live until binary_trim(). */
const struct tls_slot *binary_tls_slots(struct binary *bin, size_t *count);
const struct tls_slot *binary_tls_slot(struct binary *bin, uint64_t address);

struct build_id {
	char hex[129]; /* empty if the file has none */
};

/* The linker's hash of the file. Stripping keeps it, and a hostile file can claim any. */
struct build_id binary_build_id(struct binary *bin);
