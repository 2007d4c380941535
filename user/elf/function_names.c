#include "elf/function_names.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "elf/file.h"

#define TABLES 2
#define CHUNK_SYMBOLS 1024
#define MAX_NAME_BYTES 4096
#define MAX_ALIASES 16

struct function {
	uint64_t address;
	uint32_t size : 31, table : 1;
	uint32_t name;
};

struct function_names {
	struct {
		int fd;
		uint64_t offset;
	} texts[TABLES];
	VEC(struct function) functions;
	char name[MAX_NAME_BYTES];
};

static void add_symbols(struct function_names *names, unsigned table, const Elf64_Sym *symbols,
			size_t count)
{
	for (const Elf64_Sym *symbol = symbols; symbol < symbols + count; symbol++) {
		unsigned type = ELF64_ST_TYPE(symbol->st_info);

		if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_size &&
		    symbol->st_shndx != SHN_UNDEF)
			vec_push(&names->functions,
				 (struct function){ symbol->st_value,
						    MIN(symbol->st_size, INT32_MAX), table,
						    symbol->st_name });
	}
}

static void add_table(struct function_names *names, unsigned table, struct binary *bin,
		      unsigned type)
{
	Elf64_Sym chunk[CHUNK_SYMBOLS];
	GElf_Shdr header, texts;
	Elf_Scn *section = NULL;

	while ((section = elf_nextscn(elf_of(bin), section)))
		if (gelf_getshdr(section, &header) && header.sh_type == type)
			break;
	if (!section || header.sh_size > MAX_TABLE_BYTES ||
	    !gelf_getshdr(elf_getscn(bin->elf, header.sh_link), &texts))
		return;
	names->texts[table].fd = bin->fd;
	names->texts[table].offset = texts.sh_offset;
	for (uint64_t done = 0; done < header.sh_size; done += sizeof(chunk)) {
		ssize_t got = pread(bin->fd, chunk, MIN(sizeof(chunk), header.sh_size - done),
				    (off_t)(header.sh_offset + done));

		add_symbols(names, table, chunk, got > 0 ? got / sizeof(*chunk) : 0);
	}
}

static int by_address(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

struct function_names *function_names_open(struct binary *bin)
{
	struct function_names *names = xcalloc(1, sizeof(*names));

	add_table(names, 0, bin, SHT_DYNSYM);
	add_table(names, 1, symbol_holder(bin), SHT_SYMTAB);
	if (names->functions.count)
		qsort(names->functions.items, names->functions.count, sizeof(struct function),
		      by_address);
	return names;
}

void function_names_close(struct function_names *names)
{
	if (names)
		vec_free(&names->functions);
	free(names);
}

static void read_name(const struct function_names *names, const struct function *function,
		      char name[MAX_NAME_BYTES])
{
	ssize_t got = pread(names->texts[function->table].fd, name, MAX_NAME_BYTES - 1,
			    (off_t)(names->texts[function->table].offset + function->name));

	name[MAX(got, 0)] = '\0';
}

/* As free is, beside __libc_free and cfree. */
static bool is_plainer(const char *a, const char *b)
{
	int order = (int)strspn(a, "_") - (int)strspn(b, "_") ?: (int)strlen(a) - (int)strlen(b);

	return (order ?: strcmp(a, b)) < 0;
}

bool function_names_find(struct function_names *names, uint64_t address, struct symbol *found)
{
	const struct function *all = names->functions.items;
	size_t low = 0, high = names->functions.count;
	char alias[MAX_NAME_BYTES];

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (all[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	names->name[0] = '\0';
	for (size_t i = low;
	     i-- && low - i <= MAX_ALIASES && all[i].address == all[low - 1].address;) {
		if (address - all[i].address >= all[i].size)
			continue;
		read_name(names, &all[i], alias);
		if (!alias[0] || (names->name[0] && !is_plainer(alias, names->name)))
			continue;
		memcpy(names->name, alias, strlen(alias) + 1);
		*found = (struct symbol){ names->name, all[i].address, all[i].size, STT_FUNC };
	}
	return names->name[0];
}
