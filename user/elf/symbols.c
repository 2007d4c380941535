/* Goes through a symbol table without loading it: node's takes 15 MB with its names. */
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "elf/file.h"

#define CHUNK_SYMBOLS 2048
#define RUN_BYTES (64 << 10)
#define SHORT_NAME 256
#define LONG_NAME 8192

/* Linkers write the names of .symtab in the order of its symbols, but for those that are the tail
 * of another. Where the order is any other, as in .dynsym, the names are read whole. */
struct names {
	int fd;
	uint64_t offset, size; /* in the file */
	uint64_t start, held;  /* what `run` has of them */
	int64_t reads_left;    /* past these, reading all is cheaper */
	bool is_whole;
	char *run;
	char stray[LONG_NAME];
};

static size_t read_names(const struct names *names, uint64_t at, char *into, size_t most)
{
	ssize_t got =
		pread(names->fd, into, MIN(most, names->size - at), (off_t)(names->offset + at));

	return got > 0 ? got : 0;
}

static void move_run(struct names *names, uint64_t start, size_t size)
{
	names->run = xrealloc(names->run, size + 1, 1);
	names->start = start;
	names->held = read_names(names, start, names->run, size);
	while (names->held && names->run[names->held - 1]) /* so each name in it is whole */
		names->held--;
}

static bool run_holds(const struct names *names, uint64_t at)
{
	return at - names->start < names->held;
}

static bool read_stray(struct names *names, uint64_t at, size_t most)
{
	return memchr(names->stray, 0, read_names(names, at, names->stray, most));
}

/* Valid until the next call; NULL if it has no end. */
static const char *name_at(struct names *names, uint64_t at)
{
	if (!run_holds(names, at) && !names->is_whole) {
		if (names->reads_left-- && at - names->start < 2UL * RUN_BYTES)
			move_run(names, at, RUN_BYTES);
		if (names->reads_left >= 0 && !run_holds(names, at) &&
		    (read_stray(names, at, SHORT_NAME) || read_stray(names, at, LONG_NAME)))
			return names->stray;
		names->is_whole = names->reads_left < 0 || !run_holds(names, at);
		if (names->is_whole)
			move_run(names, 0, names->size);
	}
	return run_holds(names, at) ? names->run + (at - names->start) : NULL;
}

static bool is_plain_table(const GElf_Shdr *header)
{
	return header->sh_size <= MAX_TABLE_BYTES && !(header->sh_flags & SHF_COMPRESSED) &&
	       header->sh_type != SHT_NOBITS;
}

static bool visit_chunk(struct names *names, const Elf64_Sym *entries, size_t count,
			bool (*visit)(const struct symbol *, void *), void *context)
{
	for (const Elf64_Sym *entry = entries; entry < entries + count; entry++) {
		struct symbol symbol = { NULL, entry->st_value, entry->st_size,
					 ELF64_ST_TYPE(entry->st_info) };

		if (entry->st_shndx == SHN_UNDEF || entry->st_name >= names->size)
			continue;
		symbol.name = entry->st_name ? name_at(names, entry->st_name) : "";
		if (symbol.name && visit(&symbol, context))
			return true;
	}
	return false;
}

bool each_symbol_in(struct binary *bin, unsigned type, bool (*visit)(const struct symbol *, void *),
		    void *context)
{
	Elf64_Sym chunk[CHUNK_SYMBOLS];
	GElf_Shdr table, texts;
	Elf_Scn *section = NULL;
	struct names names;
	bool found = false;

	while ((section = elf_nextscn(elf_of(bin), section)))
		if (gelf_getshdr(section, &table) && table.sh_type == type)
			break;
	if (!section || !gelf_getshdr(elf_getscn(bin->elf, table.sh_link), &texts) ||
	    !is_plain_table(&table) || !is_plain_table(&texts))
		return false;
	names = (struct names){ bin->fd, texts.sh_offset, texts.sh_size,
				.reads_left = type == SHT_SYMTAB
						      ? (int64_t)texts.sh_size / SHORT_NAME
						      : 0 };
	for (uint64_t done = 0; done < table.sh_size && !found; done += sizeof(chunk)) {
		ssize_t got = pread(bin->fd, chunk, MIN(sizeof(chunk), table.sh_size - done),
				    (off_t)(table.sh_offset + done));

		if (got <= 0)
			break;
		found = visit_chunk(&names, chunk, got / sizeof(*chunk), visit, context);
	}
	free(names.run);
	return found;
}
