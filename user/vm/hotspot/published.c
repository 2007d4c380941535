#include "vm/hotspot/published.h"

#include <string.h>
#include <sys/param.h>

#include "arch/eval.h"
#include "arch/references.h"
#include "elf/functions.h"

#define MAX_ENTRIES 4096
#define MAX_INITIALISER_STEPS 16384
#define NAME_BYTES 96
#define PAGE_BYTES 4096

struct store {
	uint64_t address, value;
};

/* The tables take thousands of small reads, each near the one before. */
struct page {
	uint64_t address; /* link-time */
	size_t size;
	char bytes[PAGE_BYTES];
};

struct reader {
	struct page entries, names;
	struct module *jvm;
	const struct process *proc;
	/* With no process: what loading the file would write, by address. */
	VEC(struct store) stores;
	VEC(struct layout_row) rows;
};

static int compare_stores(const void *a, const void *b)
{
	const struct store *left = a, *right = b;

	return (left->address > right->address) - (left->address < right->address);
}

/* C++ fills in part of the tables as the library is loaded, with a long run of constant stores. A
 * launched java is probed before that, so they are made on paper. */
static void run_initialiser(struct reader *reader)
{
	struct binary *bin = reader->jvm->binary;
	address_list writers = { 0 };
	const struct insn *insn;
	struct symbol stride;
	struct store store;

	if (binary_export(bin, "gHotSpotVMStructEntryArrayStride", &stride))
		references_to_export(bin, stride.address, &writers);
	vec_each(writer, &writers) {
		struct eval *eval = eval_open(bin, function_around(bin, *writer).address,
					      EVAL_STRAIGHT, MAX_INITIALISER_STEPS);

		while ((insn = eval_next(eval)))
			if (insn->kind == INSN_MOVE && insn->to.kind == OPERAND_MEMORY &&
			    value_is_number(eval_address(eval, &insn->to), &store.address) &&
			    value_is_number(eval_outcome(eval), &store.value))
				vec_push(&reader->stores, store);
		eval_close(eval);
		if (reader->stores.count)
			break;
	}
	vec_free(&writers);
	if (reader->stores.count)
		qsort(reader->stores.items, reader->stores.count, sizeof(store), compare_stores);
}

static bool page_holds(const struct page *page, uint64_t address, size_t size)
{
	return page->size >= size && address - page->address <= page->size - size;
}

static uint64_t live_number_at(struct reader *reader, uint64_t address)
{
	struct page *page = &reader->entries;
	uint64_t word, bias = reader->jvm->bias;

	if (!page_holds(page, address, sizeof(word))) {
		page->address = address / PAGE_BYTES * PAGE_BYTES;
		page->size =
			process_read(reader->proc, bias + page->address, page->bytes, PAGE_BYTES)
				? 0
				: PAGE_BYTES;
	}
	if (!page_holds(page, address, sizeof(word)))
		return process_word(reader->proc, bias + address);
	memcpy(&word, page->bytes + (address - page->address), sizeof(word));
	return word;
}

/* Both take a link-time address, and give 0 if it cannot be read. */
static uint64_t number_at(struct reader *reader, uint64_t address)
{
	const struct store *store = NULL;
	uint64_t word;

	if (reader->proc)
		return live_number_at(reader, address);
	if (reader->stores.count)
		store = bsearch(&(struct store){ .address = address }, reader->stores.items,
				reader->stores.count, sizeof(*store), compare_stores);
	if (store)
		return store->value;
	return binary_read_pointer(reader->jvm->binary, address, &word) ? 0 : word;
}

static uint64_t pointer_at(struct reader *reader, uint64_t address)
{
	uint64_t pointer = number_at(reader, address);

	return pointer && reader->proc ? pointer - reader->jvm->bias : pointer;
}

/* The address of the export "gHotSpotVM" + table + part, or 0. */
static uint64_t variable(struct reader *reader, const char *table, const char *part)
{
	char *name = xasprintf("gHotSpotVM%s%s", table, part);
	struct symbol symbol;
	bool found = binary_export(reader->jvm->binary, name, &symbol);

	free(name);
	return found ? symbol.address : 0;
}

static uint64_t entry_fact(struct reader *reader, const char *table, const char *part)
{
	uint64_t address = variable(reader, table, part);

	return address ? number_at(reader, address) : 0;
}

static bool read_name(struct reader *reader, uint64_t pointer, char name[NAME_BYTES])
{
	uint64_t address = pointer_at(reader, pointer);
	struct page *page = &reader->names;
	const char *text;

	if (!address)
		return false;
	if (!page_holds(page, address, NAME_BYTES)) {
		page->address = address;
		page->size =
			binary_read_some(reader->jvm->binary, address, page->bytes, PAGE_BYTES);
	}
	text = page->bytes + (address - page->address);
	if (!memccpy(name, text, '\0', MIN(NAME_BYTES, page->size - (address - page->address))))
		name[0] = '\0';
	return true;
}

static void read_fields(struct reader *reader)
{
	uint64_t entry = pointer_at(reader, variable(reader, "Struct", "s"));
	uint64_t stride = entry_fact(reader, "Struct", "EntryArrayStride");
	uint64_t type_at = entry_fact(reader, "Struct", "EntryTypeNameOffset");
	uint64_t field_at = entry_fact(reader, "Struct", "EntryFieldNameOffset");
	uint64_t offset_at = entry_fact(reader, "Struct", "EntryOffsetOffset");
	uint64_t address_at = entry_fact(reader, "Struct", "EntryAddressOffset");
	char type[NAME_BYTES], field[NAME_BYTES];

	for (int i = 0; stride && i < MAX_ENTRIES && read_name(reader, entry + type_at, type) &&
			read_name(reader, entry + field_at, field);
	     i++, entry += stride)
		vec_push(&reader->rows,
			 (struct layout_row){ xasprintf("%s.%s", type, field),
					      pointer_at(reader, entry + address_at)
						      ?: number_at(reader, entry + offset_at) });
}

/* A table of names and numbers; the latter fit in 32 bits. */
static void read_numbers(struct reader *reader, const char *table, const char *name_part,
			 const char *value_part, bool sizes)
{
	uint64_t entry = pointer_at(reader, variable(reader, table, "s"));
	uint64_t stride = entry_fact(reader, table, "EntryArrayStride");
	uint64_t name_at = entry_fact(reader, table, name_part);
	uint64_t value_at = entry_fact(reader, table, value_part);
	char name[NAME_BYTES];

	for (int i = 0; stride && i < MAX_ENTRIES && read_name(reader, entry + name_at, name);
	     i++, entry += stride)
		vec_push(&reader->rows,
			 (struct layout_row){ sizes ? xasprintf("sizeof(%s)", name) : xstrdup(name),
					      (uint32_t)number_at(reader, entry + value_at) });
}

struct layout_table hotspot_read_published(struct module *jvm, const struct process *proc)
{
	struct reader reader = { .jvm = jvm, .proc = proc };

	if (!proc)
		run_initialiser(&reader);
	read_fields(&reader);
	read_numbers(&reader, "Type", "EntryTypeNameOffset", "EntrySizeOffset", true);
	read_numbers(&reader, "IntConstant", "EntryNameOffset", "EntryValueOffset", false);
	vec_push(&reader.rows, (struct layout_row){ 0 });
	vec_free(&reader.stores);
	return (struct layout_table){ .rows = reader.rows.items };
}

void hotspot_free_published(struct layout_table *table)
{
	for (const struct layout_row *row = table->rows; row->name; row++)
		free((char *)row->name);
	free((void *)table->rows);
}
