/* What the dynamic linker will fill in, as far as it leads into the same file. */
#include "elf/arch/arch.h"
#include "elf/file.h"

#define MAX_TLS_SLOTS 4096

static int compare_relocations(const void *left, const void *right)
{
	const struct relocation *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

static void add_tls_slot(struct binary *bin, enum tls_slot_kind kind, struct relocation found)
{
	if (bin->tls_slots.count < MAX_TLS_SLOTS)
		vec_push(&bin->tls_slots, (struct tls_slot){ found.address, found.value, kind });
}

static void add_relocation(struct binary *bin, const GElf_Rela *entry, Elf_Data *exports)
{
	struct relocation found = { entry->r_offset, entry->r_addend };
	int index = GELF_R_SYM(entry->r_info);
	GElf_Sym symbol = { 0 };

	if (index && (!gelf_getsym(exports, index, &symbol) || symbol.st_shndx == SHN_UNDEF))
		return;
	found.value += symbol.st_value;
	switch (GELF_R_TYPE(entry->r_info)) {
	case RELOCATION_RELATIVE:
	case RELOCATION_ABSOLUTE:
	case RELOCATION_DATA:
	case RELOCATION_CALL:
		vec_push(&bin->relocations, found);
		break;
	case RELOCATION_TLS_DISTANCE:
		add_tls_slot(bin, TLS_SLOT_DISTANCE, found);
		break;
	case RELOCATION_TLS_DESCRIPTOR:
		add_tls_slot(bin, TLS_SLOT_DESCRIPTOR, found);
		break;
	case RELOCATION_TLS_MODULE:
		/* With no symbol, the linker has written the offset itself. */
		if (index || !binary_read(bin, found.address + sizeof(uint64_t), &found.value,
					  sizeof(found.value)))
			add_tls_slot(bin, TLS_SLOT_MODULE, found);
		break;
	default:
		break;
	}
}

static void load_relocations(struct binary *bin)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	Elf_Data *exports, *table;

	if (bin->relocations_loaded)
		return;
	exports = next_table(bin, &section, SHT_DYNSYM, &header);
	section = NULL;
	while ((table = next_table(bin, &section, SHT_RELA, &header))) {
		GElf_Rela entry;

		if (!(header.sh_flags & SHF_ALLOC) || bin->relocations.count > MAX_TABLE_BYTES / 16)
			continue;
		for (int i = 0; gelf_getrela(table, i, &entry); i++)
			add_relocation(bin, &entry, exports);
	}
	if (bin->relocations.count)
		qsort(bin->relocations.items, bin->relocations.count, sizeof(struct relocation),
		      compare_relocations);
	bin->relocations_loaded = true;
}

const struct relocation *binary_relocations(struct binary *bin, size_t *count)
{
	load_relocations(bin);
	*count = bin->relocations.count;
	return bin->relocations.items;
}

static bool relocated(struct binary *bin, uint64_t address, uint64_t *value)
{
	const struct relocation key = { .address = address }, *found = NULL;
	size_t count;
	const struct relocation *all = binary_relocations(bin, &count);

	if (count)
		found = bsearch(&key, all, count, sizeof(key), compare_relocations);
	if (found)
		*value = found->value;
	return found;
}

/* The word is in the file if that is not position-independent, or packs its relocations (RELR). */
int binary_read_pointer(struct binary *bin, uint64_t address, uint64_t *value)
{
	return relocated(bin, address, value) ? 0
					      : binary_read(bin, address, value, sizeof(*value));
}

bool binary_got_holds(struct binary *bin, uint64_t address)
{
	if (!bin->got_located) {
		binary_section(bin, ".got", &bin->got[0]);
		binary_section(bin, ".got.plt", &bin->got[1]);
		bin->got_located = true;
	}
	return extent_holds(bin->got[0], address) || extent_holds(bin->got[1], address);
}

/* The entry for another file's function starts as 0, or as a way back into the PLT. */
bool binary_got_entry(struct binary *bin, uint64_t address, uint64_t *value)
{
	struct extent plt = { 0 };

	binary_section(bin, ".plt", &plt);
	return binary_got_holds(bin, address) && !binary_tls_slot(bin, address) &&
	       !binary_read_pointer(bin, address, value) && *value && !extent_holds(plt, *value);
}

const struct tls_slot *binary_tls_slots(struct binary *bin, size_t *count)
{
	load_relocations(bin);
	*count = bin->tls_slots.count;
	return bin->tls_slots.items;
}

const struct tls_slot *binary_tls_slot(struct binary *bin, uint64_t address)
{
	load_relocations(bin);
	vec_each(slot, &bin->tls_slots)
		if (slot->address == address)
			return slot;
	return NULL;
}
