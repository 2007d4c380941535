#include "elf/types.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <string.h>

#include "base/hash.h"
#include "elf/debug.h"
#include "elf/file.h"

#define MAX_DWARF_BYTES (512 << 20)
#define MAX_ANONYMOUS 64 /* unnamed structs and unions inside one type */
#define MAX_NESTING 8
#define MAX_NAME 256

struct wanted_type {
	char name[MAX_NAME];
	Dwarf_Die die;
	bool found;
	UT_hash_handle hh;
};

/* Where a path has led so far. */
struct place {
	Dwarf_Die type;
	uint64_t bit, bits; /* `bits` is 0 unless it is a bit-field */
};

/* libdw would unpack these too. It passes over a section that has no contents, and this changes
 * only our copy of the header. */
static bool hide_if_typeless(Elf_Scn *section, GElf_Shdr header, const char *name)
{
	static const char *const typeless[] = { ".debug_line",	   ".debug_loc",
						".debug_loclists", ".debug_ranges",
						".debug_rnglists", ".debug_aranges",
						".debug_macro" };

	header.sh_type = SHT_NOBITS;
	for (size_t i = 0; i < ARRAY_SIZE(typeless); i++)
		if (!strcmp(name, typeless[i]))
			return gelf_update_shdr(section, &header);
	return false;
}

/* libdw loads and unpacks every section, however large it claims to be. */
static Dwarf *open_dwarf(struct binary *bin)
{
	Elf_Scn *section = NULL;
	uint64_t total = 0;
	GElf_Shdr header;
	GElf_Chdr packed;

	while ((section = elf_nextscn(elf_of(bin), section)) && gelf_getshdr(section, &header)) {
		const char *name = section_name(bin, &header);

		if (header.sh_flags & SHF_ALLOC || hide_if_typeless(section, header, name))
			continue;
		if (header.sh_size > MAX_DWARF_BYTES ||
		    !strncmp(name, ".zdebug", strlen(".zdebug")))
			return NULL;
		if ((header.sh_flags & SHF_COMPRESSED) && gelf_getchdr(section, &packed))
			header.sh_size = packed.ch_size;
		if (header.sh_size > MAX_DWARF_BYTES || (total += header.sh_size) > MAX_DWARF_BYTES)
			return NULL;
	}
	return dwarf_begin_elf(elf_of(bin), DWARF_C_READ, NULL);
}

/* A shared unit that dwz made has no language. A VM's Rust parts redeclare its types, in part. */
static bool is_c(Dwarf_Die *unit)
{
	return dwarf_srclang(unit) != DW_LANG_Rust;
}

static bool is_aggregate(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);

	return (tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
		tag == DW_TAG_class_type) &&
	       !dwarf_hasattr(type, DW_AT_declaration);
}

/* Whether this was a wanted type's first whole definition. */
static bool note_type(struct wanted_type *types, Dwarf_Die *die)
{
	const char *name =
		dwarf_tag(die) == DW_TAG_typedef || is_aggregate(die) ? dwarf_diename(die) : NULL;
	struct wanted_type *type = NULL;

	if (name)
		HASH_FIND_STR(types, name, type);
	if (!type || type->found)
		return false;
	return type->found = !dwarf_peel_type(die, &type->die) && is_aggregate(&type->die);
}

static void find_types(Dwarf *dwarf, struct wanted_type *types, size_t *missing)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die top, die;

	while (*missing && !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &top, NULL)) {
		if (!top.addr || !is_c(&top) || dwarf_child(&top, &die))
			continue;
		do
			*missing -= note_type(types, &die);
		while (*missing && !dwarf_siblingof(&die, &die));
	}
}

static bool read_number(Dwarf_Die *die, unsigned name, uint64_t *number)
{
	Dwarf_Attribute attribute;

	return dwarf_attr(die, name, &attribute) && !dwarf_formudata(&attribute, number);
}

static bool read_type(Dwarf_Die *die, Dwarf_Die *type)
{
	Dwarf_Attribute attribute;

	return dwarf_attr(die, DW_AT_type, &attribute) && dwarf_formref_die(&attribute, type) &&
	       !dwarf_peel_type(type, type);
}

/* dwarf_aggregate_size() fails on an array in a shared unit, for want of a language. */
static bool size_of(Dwarf_Die type, uint64_t *size)
{
	uint64_t elements = 1, count;
	Dwarf_Die range;

	for (int i = 0; i < MAX_NESTING && dwarf_tag(&type) == DW_TAG_array_type; i++) {
		for (int end = dwarf_child(&type, &range); !end;
		     end = dwarf_siblingof(&range, &range)) {
			if (read_number(&range, DW_AT_upper_bound, &count))
				count++;
			else if (!read_number(&range, DW_AT_count, &count))
				return false;
			elements *= count;
		}
		if (!read_type(&type, &type))
			return false;
	}
	if (dwarf_aggregate_size(&type, size))
		return false;
	*size *= elements;
	return true;
}

/* Before DWARF 5, gcc counts a bit-field from the highest bit of its word. */
static bool enter_member(Dwarf_Die *member, struct place *place)
{
	uint64_t bytes = 0, bit = 0, word;

	place->bits = 0;
	read_number(member, DW_AT_bit_size, &place->bits);
	if (dwarf_hasattr(member, DW_AT_data_member_location) &&
	    !read_number(member, DW_AT_data_member_location, &bytes))
		return false;
	if (!read_number(member, DW_AT_data_bit_offset, &bit) &&
	    read_number(member, DW_AT_bit_offset, &bit) &&
	    read_number(member, DW_AT_byte_size, &word))
		bit = 8 * word - bit - place->bits;
	place->bit += 8 * bytes + bit;
	return read_type(member, &place->type);
}

static bool find_member(struct place *place, const char *name, size_t length)
{
	struct place scopes[MAX_ANONYMOUS] = { *place };
	Dwarf_Die member;

	for (size_t i = 0, count = 1; i < count; i++)
		for (int end = dwarf_child(&scopes[i].type, &member); !end;
		     end = dwarf_siblingof(&member, &member)) {
			const char *own = dwarf_diename(&member);

			*place = scopes[i];
			if (dwarf_tag(&member) != DW_TAG_member)
				continue;
			if (own && !strncmp(own, name, length) && !own[length])
				return enter_member(&member, place);
			if (!own && count < MAX_ANONYMOUS && enter_member(&member, place))
				scopes[count++] = *place;
		}
	return false;
}

static bool find_element(struct place *place, const char *index)
{
	Dwarf_Die array = place->type, range;
	uint64_t size;

	if (dwarf_tag(&array) != DW_TAG_array_type || *index < '0' || *index > '9' ||
	    dwarf_child(&array, &range) || !dwarf_siblingof(&range, &range) ||
	    !read_type(&array, &place->type) || !size_of(place->type, &size))
		return false;
	place->bit += 8 * size * strtoull(index, NULL, 10);
	return true;
}

/* The path's type comes first, and is `*length` bytes long. NULL for the name of a constant. */
static const char *path_of(const char *name, size_t *length)
{
	const char *path =
		strncmp(name, "sizeof(", strlen("sizeof(")) ? name : strchr(name, '(') + 1;

	*length = strcspn(path, ".)");
	return path[*length] && *length < MAX_NAME ? path : NULL;
}

static bool answer(struct wanted_type *types, struct type_question *question)
{
	size_t length;
	const char *path = path_of(question->name, &length);
	struct wanted_type *type = NULL;
	struct place place = { 0 };

	if (path)
		HASH_FIND(hh, types, path, length, type);
	if (!type || !type->found)
		return false;
	place.type = type->die;
	for (path += length; *path == '.' || *path == '['; path += length + 1) {
		length = strcspn(path + 1, ".[):");
		if (!(*path == '.' ? find_member(&place, path + 1, length)
				   : find_element(&place, path + 1)))
			return false;
	}
	if (!strcmp(path, ")"))
		return size_of(place.type, &question->answer);
	if (!strcmp(path, ":bit") || !strcmp(path, ":bits")) {
		question->answer = strcmp(path, ":bit") ? place.bits : place.bit;
		return place.bits;
	}
	question->answer = place.bit / 8;
	return !*path && !place.bits;
}

static size_t answer_all(Dwarf *dwarf, Dwarf *shared, struct type_question *questions, size_t count)
{
	struct wanted_type *all = xcalloc(count + 1, sizeof(*all)), *types = NULL, *known;
	size_t missing = 0, answered = 0, length;

	for (size_t i = 0; i < count; i++) {
		const char *path = path_of(questions[i].name, &length);

		if (!path)
			continue;
		HASH_FIND(hh, types, path, length, known);
		if (known)
			continue;
		known = &all[missing++];
		memcpy(known->name, path, length);
		HASH_ADD_STR(types, name, known);
	}
	find_types(dwarf, types, &missing);
	if (shared)
		find_types(shared, types, &missing);
	for (size_t i = 0; i < count; i++)
		answered += questions[i].answered = answer(types, &questions[i]);
	HASH_CLEAR(hh, types);
	free(all);
	return answered;
}

/* Left to itself, libdw would open the path that the file names, with the tracer's rights. */
size_t types_answer(struct binary *bin, struct type_question *questions, size_t count)
{
	struct extent info;
	struct binary *holder = binary_section(bin, ".debug_info", &info) ? bin : debug_file(bin);
	Dwarf *dwarf = holder ? open_dwarf(holder) : NULL, *shared = NULL;
	struct binary *shared_file = NULL;
	size_t answered = 0;
	const char *name;
	const void *id;
	ssize_t id_size;

	if (!dwarf)
		return 0;
	id_size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id);
	if (id_size > 0) {
		struct build_id wanted = build_id_from(id, id_size);

		shared_file = debug_open_shared(bin, name, &wanted);
	}
	shared = shared_file ? open_dwarf(shared_file) : NULL;
	if (shared && !dwelf_dwarf_gnu_debugaltlink(shared, &name, &id)) {
		dwarf_setalt(dwarf, shared);
		id_size = 0;
	}
	if (!id_size)
		answered = answer_all(dwarf, shared, questions, count);
	dwarf_end(dwarf);
	dwarf_end(shared);
	binary_close(shared_file);
	return answered;
}
