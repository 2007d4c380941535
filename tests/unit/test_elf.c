/* Properties of elf/binary.h and elf/usdt.h, over files that are made up here from random values.
 */
#include <elf.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "elf/usdt.h"
#include "tests/unit/unit.h"

#define ITEMS 4
#define NAME_BYTES 8
#define STRINGS "\0.stapsdt.base"

enum {
	SECTION_STRINGS = 1,
	SECTION_SYMBOLS,
	SECTION_RELOCATIONS,
	SECTION_NOTES,
	SECTION_BASE,
	SECTIONS,
};

struct probe_note {
	Elf64_Nhdr header;
	char owner[8];
	uint64_t address, base, semaphore;
	char provider[4], name[NAME_BYTES], arguments[8];
} __attribute__((packed));

/* One segment loads all of it. Symbol i is at pointer i, which is relocated to name i. */
struct file {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	Elf64_Shdr sections[SECTIONS];
	Elf64_Sym symbols[1 + ITEMS];
	Elf64_Rela relocations[ITEMS];
	struct probe_note notes[ITEMS];
	uint64_t pointers[ITEMS];
	char strings[16], names[ITEMS][NAME_BYTES];
};

#define ADDRESS(file, field) ((file)->segment.p_vaddr + offsetof(struct file, field))
#define SECTION(file, type, field)                                \
	((Elf64_Shdr){ .sh_type = (type),                         \
		       .sh_flags = SHF_ALLOC,                     \
		       .sh_addr = ADDRESS(file, field),           \
		       .sh_link = SECTION_STRINGS,                \
		       .sh_offset = offsetof(struct file, field), \
		       .sh_size = sizeof((file)->field) })

static void add_item(struct file *file, size_t i, uint64_t prelinked, uint64_t *seed)
{
	uint64_t pointer = ADDRESS(file, pointers) + i * sizeof(uint64_t);

	snprintf(file->names[i], NAME_BYTES, "%c%06x", (char)('a' + i),
		 (unsigned)(next_random(seed) & 0xffffff));
	file->symbols[1 + i] = (Elf64_Sym){ .st_name = sizeof(file->strings) + i * NAME_BYTES,
					    .st_shndx = SECTION_BASE,
					    .st_value = pointer };
	file->relocations[ITEMS - 1 - i] =
		(Elf64_Rela){ pointer, R_X86_64_RELATIVE,
			      (int64_t)(ADDRESS(file, names) + i * NAME_BYTES) };
	file->notes[i] = (struct probe_note){
		{ 8, sizeof(struct probe_note) - offsetof(struct probe_note, address), 3 },
		"stapsdt",
		.address = pointer - prelinked,
		.base = ADDRESS(file, pointers) - prelinked,
		.semaphore = i % 2 ? pointer + 2 - prelinked : 0,
		.provider = "toy",
		.arguments = "-4@%edi",
	};
	memcpy(file->notes[i].name, file->names[i], NAME_BYTES);
}

static void make_file(struct file *file, uint64_t *seed)
{
	uint64_t prelinked = next_random(seed) % 3 * 4096;

	*file = (struct file){
		.header = { .e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
			    .e_type = ET_DYN,
			    .e_machine = EM_X86_64,
			    .e_version = EV_CURRENT,
			    .e_phoff = offsetof(struct file, segment),
			    .e_phnum = 1,
			    .e_shoff = offsetof(struct file, sections),
			    .e_shnum = SECTIONS,
			    .e_phentsize = sizeof(Elf64_Phdr),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shstrndx = SECTION_STRINGS },
		.segment = { .p_type = PT_LOAD,
			     .p_vaddr = (next_random(seed) >> 20 | 4) << 12,
			     .p_filesz = sizeof(*file),
			     .p_memsz = sizeof(*file) },
		.strings = STRINGS,
	};
	file->sections[SECTION_STRINGS] = SECTION(file, SHT_STRTAB, strings);
	file->sections[SECTION_STRINGS].sh_size += sizeof(file->names);
	file->sections[SECTION_SYMBOLS] = SECTION(file, SHT_DYNSYM, symbols);
	file->sections[SECTION_RELOCATIONS] = SECTION(file, SHT_RELA, relocations);
	file->sections[SECTION_NOTES] = SECTION(file, SHT_NOTE, notes);
	file->sections[SECTION_BASE] = SECTION(file, SHT_PROGBITS, pointers);
	file->sections[SECTION_BASE].sh_name = 1;
	for (size_t i = 0; i < ITEMS; i++)
		add_item(file, i, prelinked, seed);
}

static struct binary *open_file(const struct file *file, size_t size)
{
	int fd = memfd_create("elf", MFD_CLOEXEC);
	struct error err = { 0 };
	struct binary *bin;

	ck_assert_int_eq(write(fd, file, size), size);
	bin = binary_open(fd, "made-up", &err);
	ck_assert(bin || strstr(err.message, "made-up is not"));
	return bin;
}

/* Follows a symbol to its pointer, and that to a string. */
static bool leads_to_its_name(struct binary *bin, const char *name)
{
	char text[NAME_BYTES];
	struct symbol symbol;
	uint64_t pointer;

	return binary_export(bin, name, &symbol) &&
	       !binary_read_pointer(bin, symbol.address, &pointer) &&
	       !binary_read_string(bin, pointer, text, sizeof(text)) && !strcmp(text, name);
}

START_TEST(a_sound_file_reads_back)
{
	for (uint64_t seed = 1, round = 0; round < 200; round++) {
		usdt_sites sites = { 0 };
		struct binary *bin;
		struct file file;
		uint64_t word;

		make_file(&file, &seed);
		bin = open_file(&file, sizeof(file));
		ck_assert_uint_eq(usdt_read_sites(bin, &sites), 0);
		ck_assert_uint_eq(sites.count, ITEMS);
		for (size_t i = 0; i < sites.count; i++) {
			const struct usdt_site *site = &sites.items[i];

			ck_assert_str_eq(site->name, file.names[i]);
			ck_assert_str_eq(site->arguments, "-4@%edi");
			ck_assert_uint_eq(site->address, file.symbols[1 + i].st_value);
			ck_assert_uint_eq(site->semaphore, i % 2 ? site->address + 2 : 0);
			ck_assert(leads_to_its_name(bin, site->name));
			binary_trim(bin);
		}
		ck_assert(!binary_read(bin, file.segment.p_vaddr + sizeof(file) - 8, &word, 8));
		ck_assert(binary_read(bin, file.segment.p_vaddr + sizeof(file) - 7, &word, 8));
		ck_assert(binary_read(bin, file.segment.p_vaddr - 1, &word, 8));
		usdt_sites_free(&sites);
		binary_close(bin);
	}
}

START_TEST(a_note_with_no_last_nul_is_counted_and_the_others_are_kept)
{
	for (uint64_t seed = 2, broken = 0; broken < ITEMS; broken++) {
		usdt_sites sites = { 0 };
		struct binary *bin;
		struct file file;

		make_file(&file, &seed);
		memset(file.notes[broken].arguments, 'x', sizeof(file.notes->arguments));
		bin = open_file(&file, sizeof(file));
		ck_assert_uint_eq(usdt_read_sites(bin, &sites), 1);
		ck_assert_uint_eq(sites.count, ITEMS - 1);
		usdt_sites_free(&sites);
		binary_close(bin);
	}
}

/* The sanitizers judge the reading. The file may also shrink once it is open. */
START_TEST(a_damaged_file_is_read_within_bounds)
{
	size_t intact = 0, rounds = 5000;

	for (uint64_t seed = 3, round = 0; round < rounds; round++) {
		size_t cut = next_random(&seed) % sizeof(struct file);
		usdt_sites sites = { 0 };
		struct file file, damaged;
		struct binary *bin;

		make_file(&file, &seed);
		damaged = file;
		for (uint64_t hits = 1 + round % 8; hits; hits--)
			((uint8_t *)&damaged)[next_random(&seed) % sizeof(file)] =
				hits % 2 ? next_random(&seed) : 0xff;
		bin = open_file(&damaged, round % 7 ? sizeof(file) : cut);
		if (!bin)
			continue;
		if (round % 11 == 0)
			ck_assert(!ftruncate(binary_fd(bin), (off_t)cut));
		usdt_read_sites(bin, &sites);
		vec_each(site, &sites)
			ck_assert(site->provider && site->name && site->arguments);
		intact += leads_to_its_name(bin, file.names[round % ITEMS]);
		usdt_sites_free(&sites);
		binary_close(bin);
	}
	ck_assert(intact > rounds / 10 && intact < rounds * 9 / 10);
}

UNIT_MAIN(a_sound_file_reads_back, a_note_with_no_last_nul_is_counted_and_the_others_are_kept,
	  a_damaged_file_is_read_within_bounds)
