#include "elf/binary.h"

#include <errno.h>
#include <gelf.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "elf/arch/arch.h"
#include "elf/file.h"

#define MAX_SEGMENTS 256
#define MAX_HASH_CHAIN 256
#define MAX_EXPORT_NAME 1024
#define MAX_SECTIONS 4096

Elf *elf_of(struct binary *bin)
{
	if (!bin->elf)
		bin->elf = elf_begin(bin->fd, ELF_C_READ, NULL);
	return bin->elf;
}

/* libelf allocates for every section that the header claims, so look at the header first. */
static bool header_is_sound(int fd, Elf64_Ehdr *header)
{
	return pread(fd, header, sizeof(*header), 0) == sizeof(*header) &&
	       !memcmp(header->e_ident, ELFMAG, SELFMAG) &&
	       header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB &&
	       header->e_machine == MACHINE && header->e_phnum <= MAX_SEGMENTS &&
	       header->e_shnum <= MAX_SECTIONS && (header->e_shnum || !header->e_shoff);
}

struct binary *binary_open(int fd, const char *name, struct error *err)
{
	struct binary *bin = xcalloc(1, sizeof(*bin));
	Elf64_Ehdr header;

	bin->fd = fd;
	elf_version(EV_CURRENT);
	if (!header_is_sound(fd, &header) || !elf_of(bin)) {
		error_set(err, "%s is not an " MACHINE_NAME " ELF program or library", name);
		binary_close(bin);
		return NULL;
	}
	bin->type = header.e_type;
	bin->entry = header.e_entry;
	for (int i = 0; i < header.e_phnum; i++) {
		GElf_Phdr segment;

		if (gelf_getphdr(bin->elf, i, &segment))
			vec_push(&bin->segments, segment);
	}
	return bin;
}

static void free_tables(struct binary *bin)
{
	dwarf_cfi_end(bin->call_frames);
	bin->call_frames = NULL;
	elf_end(bin->elf);
	bin->elf = NULL;
	vec_free(&bin->relocations);
	vec_free(&bin->tls_slots);
	vec_free(&bin->functions);
	bin->relocations_loaded = bin->functions_loaded = false;
}

void binary_trim(struct binary *bin)
{
	for (; bin; bin = bin->debug.file)
		free_tables(bin);
}

struct binary *binary_share(struct binary *bin)
{
	bin->sharers++;
	return bin;
}

bool binary_is_shared(const struct binary *bin)
{
	return bin->sharers;
}

void binary_close(struct binary *bin)
{
	if (bin && bin->sharers) {
		bin->sharers--;
		return;
	}
	while (bin) {
		struct binary *debug = bin->debug.file;

		free_tables(bin);
		vec_free(&bin->segments);
		free(bin->debug.folder);
		close(bin->fd);
		free(bin);
		bin = debug;
	}
}

int binary_fd(const struct binary *bin)
{
	return bin->fd;
}

uint64_t binary_entry(const struct binary *bin)
{
	return bin->entry;
}

bool binary_is_position_independent(const struct binary *bin)
{
	return bin->type == ET_DYN;
}

/* The bytes of the file that are loaded from `address` on, or 0. */
static uint64_t locate(const struct binary *bin, uint64_t address, uint64_t *offset)
{
	vec_each(segment, &bin->segments)
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz) {
			*offset = segment->p_offset + (address - segment->p_vaddr);
			return segment->p_filesz - (address - segment->p_vaddr);
		}
	return 0;
}

int binary_offset_of(const struct binary *bin, uint64_t address, uint64_t *offset)
{
	return locate(bin, address, offset) ? 0 : -EFAULT;
}

int binary_address_of(const struct binary *bin, uint64_t offset, uint64_t *address)
{
	vec_each(segment, &bin->segments)
		if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
			*address = segment->p_vaddr + (offset - segment->p_offset);
			return 0;
		}
	return -EFAULT;
}

int binary_code_at(const struct binary *bin, uint64_t offset, uint64_t size, uint64_t *address)
{
	vec_each(segment, &bin->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    offset < segment->p_offset + segment->p_filesz &&
		    segment->p_offset < offset + size) {
			*address = segment->p_vaddr + (offset - segment->p_offset);
			return 0;
		}
	return -EFAULT;
}

int binary_read(const struct binary *bin, uint64_t address, void *buffer, size_t size)
{
	uint64_t offset = 0;

	if (locate(bin, address, &offset) < size)
		return -EFAULT;
	return pread(bin->fd, buffer, size, offset) == (ssize_t)size ? 0 : -EIO;
}

size_t binary_read_some(const struct binary *bin, uint64_t address, void *buffer, size_t size)
{
	uint64_t offset = 0, available = locate(bin, address, &offset);
	ssize_t got = pread(bin->fd, buffer, available < size ? available : size, offset);

	return got > 0 ? got : 0;
}

int binary_read_string(const struct binary *bin, uint64_t address, char *buffer, size_t size)
{
	return memchr(buffer, 0, binary_read_some(bin, address, buffer, size)) ? 0 : -EFAULT;
}

bool binary_segment(const struct binary *bin, unsigned type, struct extent *found)
{
	vec_each(segment, &bin->segments)
		if (segment->p_type == type) {
			*found = (struct extent){ segment->p_vaddr, segment->p_memsz };
			return true;
		}
	return false;
}

uint64_t binary_tls_size(const struct binary *bin)
{
	vec_each(segment, &bin->segments)
		if (segment->p_type == PT_TLS)
			return segment->p_memsz + (-(segment->p_vaddr + segment->p_memsz) &
						   ((segment->p_align ?: 1) - 1));
	return 0;
}

uint64_t binary_tls_alignment(const struct binary *bin)
{
	vec_each(segment, &bin->segments)
		if (segment->p_type == PT_TLS)
			return segment->p_align;
	return 0;
}

Elf_Data *table_data(Elf_Scn *section, GElf_Shdr *header)
{
	if (!section || !gelf_getshdr(section, header) || header->sh_size > MAX_TABLE_BYTES ||
	    (header->sh_flags & SHF_COMPRESSED))
		return NULL;
	return elf_getdata(section, NULL);
}

Elf_Data *next_table(struct binary *bin, Elf_Scn **section, unsigned type, GElf_Shdr *header)
{
	while ((*section = elf_nextscn(elf_of(bin), *section))) {
		Elf_Data *data;

		if (gelf_getshdr(*section, header) && header->sh_type == type &&
		    (data = table_data(*section, header)))
			return data;
	}
	return NULL;
}

struct binary *symbol_holder(struct binary *bin)
{
	struct extent table;

	return binary_section(bin, ".symtab", &table) ? bin : debug_file(bin) ?: bin;
}

bool binary_each_export(struct binary *bin, bool (*visit)(const struct symbol *, void *),
			void *context)
{
	return each_symbol_in(bin, SHT_DYNSYM, visit, context);
}

bool binary_each_symbol(struct binary *bin, bool (*visit)(const struct symbol *, void *),
			void *context)
{
	return binary_each_export(bin, visit, context) ||
	       each_symbol_in(symbol_holder(bin), SHT_SYMTAB, visit, context);
}

static bool match_symbol(const struct symbol *symbol, void *context)
{
	struct symbol *wanted = context;

	if (symbol->name[0] != wanted->name[0] || strcmp(symbol->name, wanted->name) != 0)
		return false;
	*wanted = (struct symbol){ wanted->name, symbol->address, symbol->size, symbol->type };
	return true;
}

static bool section_address(struct binary *bin, unsigned type, uint64_t *address, size_t *link)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	while ((section = elf_nextscn(elf_of(bin), section)))
		if (gelf_getshdr(section, &header) && header.sh_type == type) {
			*address = header.sh_addr;
			*link = header.sh_link;
			return true;
		}
	return false;
}

static bool is_export(struct binary *bin, uint64_t entry_address, uint64_t names,
		      struct symbol *wanted)
{
	char name[MAX_EXPORT_NAME];
	Elf64_Sym entry;

	if (binary_read(bin, entry_address, &entry, sizeof(entry)) || entry.st_shndx == SHN_UNDEF ||
	    binary_read_string(bin, names + entry.st_name, name, sizeof(name)) ||
	    strcmp(name, wanted->name) != 0)
		return false;
	*wanted = (struct symbol){ wanted->name, entry.st_value, entry.st_size,
				   ELF64_ST_TYPE(entry.st_info) };
	return true;
}

/* Through the dynamic linker's hash table: a few small reads, where node's .dynsym has megabytes.
 */
bool binary_export(struct binary *bin, const char *name, struct symbol *found)
{
	struct {
		uint32_t buckets, first_symbol, bloom_words, bloom_shift;
	} table;
	uint32_t hash = elf_gnu_hash(name), index, chained = 0;
	uint64_t at, symbols;
	GElf_Shdr names;
	size_t link;

	*found = (struct symbol){ .name = name };
	if (!section_address(bin, SHT_GNU_HASH, &at, &link))
		return each_symbol_in(bin, SHT_DYNSYM, match_symbol, found);
	if (binary_read(bin, at, &table, sizeof(table)) || !table.buckets)
		return false;
	at += sizeof(table) + 8ULL * table.bloom_words;
	if (binary_read(bin, at + 4ULL * (hash % table.buckets), &index, 4) || !index ||
	    index < table.first_symbol || !section_address(bin, SHT_DYNSYM, &symbols, &link) ||
	    !gelf_getshdr(elf_getscn(bin->elf, link), &names))
		return false;
	at += 4ULL * table.buckets;
	/* The lowest bit of a chained hash marks the end of its bucket. */
	for (int i = 0; i < MAX_HASH_CHAIN && !(chained & 1); i++, index++) {
		if (binary_read(bin, at + 4ULL * (index - table.first_symbol), &chained, 4))
			return false;
		if ((chained | 1) == (hash | 1) &&
		    is_export(bin, symbols + index * sizeof(Elf64_Sym), names.sh_addr, found))
			return true;
	}
	return false;
}

bool binary_symbol(struct binary *bin, const char *name, struct symbol *found)
{
	return binary_export(bin, name, found) ||
	       each_symbol_in(symbol_holder(bin), SHT_SYMTAB, match_symbol, found);
}

const char *section_name(struct binary *bin, const GElf_Shdr *header)
{
	GElf_Shdr names_header;
	size_t names;

	if (elf_getshdrstrndx(elf_of(bin), &names) ||
	    !table_data(elf_getscn(bin->elf, names), &names_header))
		return "";
	return elf_strptr(bin->elf, names, header->sh_name) ?: "";
}

static Elf_Scn *named_section(struct binary *bin, const char *name, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;

	while ((section = elf_nextscn(elf_of(bin), section)) && gelf_getshdr(section, header))
		if (!strcmp(section_name(bin, header), name))
			return section;
	return NULL;
}

bool binary_section(struct binary *bin, const char *name, struct extent *found)
{
	GElf_Shdr header;

	if (!named_section(bin, name, &header))
		return false;
	*found = (struct extent){ header.sh_addr, header.sh_size };
	return true;
}

Elf_Data *named_data(struct binary *bin, const char *name)
{
	GElf_Shdr header;
	Elf_Data *data = table_data(named_section(bin, name, &header), &header);

	return data && data->d_buf ? data : NULL;
}

bool binary_has_debug_data(struct binary *bin)
{
	struct extent found;

	return binary_section(bin, ".symtab", &found) ||
	       binary_section(bin, ".debug_info", &found) ||
	       binary_section(bin, ".debug_str", &found);
}

Dwarf_CFI *binary_call_frames(struct binary *bin)
{
	if (!bin->call_frames && named_data(bin, ".eh_frame"))
		bin->call_frames = dwarf_getcfi_elf(bin->elf);
	return bin->call_frames;
}

bool binary_each_note(struct binary *bin, const char *owner,
		      bool (*visit)(const struct note *, void *), void *context)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	Elf_Data *data;

	while ((data = next_table(bin, &section, SHT_NOTE, &header))) {
		size_t next = 0, name_at, data_at;
		const char *bytes = data->d_buf;
		GElf_Nhdr entry;

		while ((next = gelf_getnote(data, next, &entry, &name_at, &data_at))) {
			struct note note = { entry.n_type, bytes + data_at, entry.n_descsz,
					     header.sh_addr ? header.sh_addr + data_at : 0 };

			if (entry.n_namesz == strlen(owner) + 1 &&
			    !memcmp(bytes + name_at, owner, entry.n_namesz) &&
			    visit(&note, context))
				return true;
		}
	}
	return false;
}

struct build_id build_id_from(const uint8_t *bytes, size_t size)
{
	struct build_id id = { "" };

	for (size_t i = 0; i < size && 2 * size < sizeof(id.hex); i++)
		snprintf(id.hex + 2 * i, 3, "%02x", bytes[i]);
	return id;
}

static bool read_build_id(const struct note *note, void *id)
{
	if (note->type == NT_GNU_BUILD_ID)
		*(struct build_id *)id = build_id_from(note->data, note->size);
	return note->type == NT_GNU_BUILD_ID;
}

struct build_id binary_build_id(struct binary *bin)
{
	struct build_id id = { "" };

	binary_each_note(bin, "GNU", read_build_id, &id);
	return id;
}
