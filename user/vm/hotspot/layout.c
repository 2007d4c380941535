#include "vm/hotspot/layout.h"

#include <string.h>

#define MAX_ENTRIES 4096
#define NAME_BYTES 64

#define AT(member) offsetof(struct hotspot_layout, member)

static const struct fact {
	const char *type, *field; /* no field: the type's size */
	size_t member;
	uint32_t usual;
} facts[] = {
	{ "GrowableArrayBase", "_len", AT(array_length), 0 },
	{ "GrowableArray<int>", "_data", AT(array_data), 8 },
	{ "CodeHeap", "_memory", AT(heap_memory), 8 },
	{ "CodeHeap", "_segmap", AT(heap_map), 120 },
	{ "CodeHeap", "_log2_segment_size", AT(heap_shift), 256 },
	{ "VirtualSpace", "_low", AT(space_low), 16 },
	{ "VirtualSpace", "_high", AT(space_high), 24 },
	{ "HeapBlock", "", AT(block_size), 16 },
	{ "StubQueue", "_stub_buffer", AT(queue_buffer), 8 },
	{ "StubQueue", "_buffer_limit", AT(queue_limit), 20 },
	{ "CodeBlob", "_frame_size", AT(blob_frame_words), 28 },
	{ "CodeBlob", "_code_begin", AT(blob_code), 32 },
	{ "CompiledMethod", "_method", AT(nmethod_method), 112 },
	{ "CompiledMethod", "_scopes_data_begin", AT(nmethod_scopes), 120 },
	{ "CompiledMethod", "_deopt_handler_begin", AT(nmethod_handler), 128 },
	{ "CompiledMethod", "_deopt_mh_handler_begin", AT(nmethod_handle_handler), 136 },
	{ "nmethod", "_orig_pc_offset", AT(nmethod_original_pc), 300 },
	{ "nmethod", "_metadata_offset", AT(nmethod_metadata), 260 },
	{ "nmethod", "_scopes_pcs_offset", AT(nmethod_pcs), 268 },
	{ "nmethod", "_dependencies_offset", AT(nmethod_pcs_end), 272 },
	{ "PcDesc", "_pc_offset", AT(pc_offset), 0 },
	{ "PcDesc", "_scope_decode_offset", AT(pc_scope), 4 },
	{ "PcDesc", "", AT(pc_size), 16 },
	{ "Method", "_constMethod", AT(method_constant), 8 },
	{ "ConstMethod", "_constants", AT(constant_pool), 8 },
	{ "ConstMethod", "_constMethod_size", AT(constant_words), 24 },
	{ "ConstMethod", "_flags", AT(constant_flags), 28 },
	{ "ConstMethod", "_code_size", AT(constant_code_bytes), 32 },
	{ "ConstMethod", "_name_index", AT(constant_name), 34 },
	{ "ConstMethod", "", AT(constant_size), 48 },
	{ "ConstantPool", "_pool_holder", AT(pool_holder), 24 },
	{ "ConstantPool", "_source_file_name_index", AT(pool_file), 54 },
	{ "ConstantPool", "", AT(pool_size), 72 },
	{ "Klass", "_name", AT(class_name), 24 },
	{ "Symbol", "_length", AT(symbol_length), 4 },
	{ "Symbol", "_body", AT(symbol_body), 6 },
	{ "JavaCallWrapper", "_anchor", AT(wrapper_anchor), 32 },
	{ "JavaFrameAnchor", "_last_Java_sp", AT(anchor_sp), 0 },
	{ "JavaFrameAnchor", "_last_Java_pc", AT(anchor_pc), 8 },
	{ "JavaFrameAnchor", "_last_Java_fp", AT(anchor_fp), 16 },
};

_Static_assert(ARRAY_SIZE(facts) == sizeof(struct hotspot_layout) / sizeof(uint32_t),
	       "each member has a fact");

/* The exported variables that describe a table. */
static const struct table {
	const char *entries, *stride, *type, *field, *value;
} tables[] = {
	{ "gHotSpotVMStructs", "gHotSpotVMStructEntryArrayStride",
	  "gHotSpotVMStructEntryTypeNameOffset", "gHotSpotVMStructEntryFieldNameOffset",
	  "gHotSpotVMStructEntryOffsetOffset" },
	{ "gHotSpotVMTypes", "gHotSpotVMTypeEntryArrayStride", "gHotSpotVMTypeEntryTypeNameOffset",
	  NULL, "gHotSpotVMTypeEntrySizeOffset" },
};

struct reader {
	struct module *jvm;
	const struct process *proc;
	struct hotspot_layout layout;
	uint64_t seen; /* a bit for each fact */
};

static void set_member(struct hotspot_layout *layout, const struct fact *fact, uint32_t value)
{
	memcpy((char *)layout + fact->member, &value, sizeof(value));
}

struct hotspot_layout hotspot_usual_layout(void)
{
	struct hotspot_layout layout;

	for (size_t i = 0; i < ARRAY_SIZE(facts); i++)
		set_member(&layout, &facts[i], facts[i].usual);
	return layout;
}

/* 0 if it cannot be read. */
static uint64_t word_at(const struct reader *reader, uint64_t address)
{
	uint64_t word;

	return process_read(reader->proc, address, &word, sizeof(word)) ? 0 : word;
}

static uint64_t variable(const struct reader *reader, const char *name)
{
	struct symbol symbol;

	return name && binary_export(reader->jvm->binary, name, &symbol)
		       ? word_at(reader, reader->jvm->bias + symbol.address)
		       : 0;
}

static void read_name(const struct reader *reader, uint64_t address, char name[NAME_BYTES])
{
	if (binary_read_string(reader->jvm->binary, address - reader->jvm->bias, name, NAME_BYTES))
		name[0] = '\0';
}

static void read_table(struct reader *reader, const struct table *table)
{
	uint64_t entry = variable(reader, table->entries), stride = variable(reader, table->stride);
	uint64_t type_at = variable(reader, table->type), field_at = variable(reader, table->field);
	uint64_t value_at = variable(reader, table->value), address;

	for (int count = 0;
	     stride && count < MAX_ENTRIES && (address = word_at(reader, entry + type_at));
	     count++, entry += stride) {
		char type[NAME_BYTES], field[NAME_BYTES] = "";

		read_name(reader, address, type);
		if (table->field)
			read_name(reader, word_at(reader, entry + field_at), field);
		for (size_t i = 0; i < ARRAY_SIZE(facts); i++)
			if (!strcmp(facts[i].type, type) && !strcmp(facts[i].field, field)) {
				set_member(&reader->layout, &facts[i],
					   word_at(reader, entry + value_at));
				reader->seen |= 1ULL << i;
			}
	}
}

bool hotspot_read_layout(struct module *jvm, const struct process *proc,
			 struct hotspot_layout *layout)
{
	struct reader reader = { .jvm = jvm, .proc = proc };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		read_table(&reader, &tables[i]);
	if (reader.seen != (1ULL << ARRAY_SIZE(facts)) - 1 || !reader.layout.pc_size)
		return false;
	*layout = reader.layout;
	return true;
}
