#include "vm/v8/layout.h"

#include <errno.h>
#include <string.h>

#include "vm/layout.h"

#define PREFIX "v8dbg_"
#define CLASS "class_"
#define TYPE "type_"
#define WORD 8

struct published {
	struct v8_layout layout;
	uint32_t tagged_size, string_resource, script_line_ends, code_wrapper, bytecode_wrapper;
};

#define FIELD(member, names) LAYOUT_FIELD(struct published, layout.member, names)
#define MAYBE(member, names) LAYOUT_OPTIONAL(struct published, layout.member, names)
#define OWN(member, names) LAYOUT_FIELD(struct published, member, names)

static const struct layout_field every_release[] = {
	OWN(tagged_size, "TaggedSize"),
	FIELD(map_type, "Map.instance_type"),
	FIELD(array_length, "FixedArrayBase.length"),
	FIELD(array_data, "FixedArray.data"),
	FIELD(string_length, "String.length"),
	FIELD(string_chars, "SeqOneByteString.chars"),
	FIELD(string_inner, "ConsString.first"), /* also of a slice and of a thin string */
	FIELD(string_second, "ConsString.second"),
	FIELD(slice_offset, "SlicedString.offset"),
	OWN(string_resource, "ExternalString.resource"),
	FIELD(function_shared, "JSFunction.shared"),
	FIELD(shared_name, "SharedFunctionInfo.name_or_scope_info"),
	FIELD(shared_script, "SharedFunctionInfo.script|SharedFunctionInfo.script_or_debug_info"),
	FIELD(shared_flags, "SharedFunctionInfo.flags"),
	MAYBE(wrapper_shared, "SharedFunctionInfoWrapper.shared_info"),
	FIELD(script_source, "Script.source"),
	FIELD(script_name, "Script.name"),
	OWN(script_line_ends, "Script.line_ends"),
	FIELD(scope_count_index, "scopeinfo_idx_ncontextlocals"),
	FIELD(scope_locals_index, "scopeinfo_idx_first_vars"),
	FIELD(stream_header, "InstructionStream.instruction_start"),
	FIELD(literals_index, "DeoptimizationDataLiteralArrayIndex"),
	FIELD(inlinings_index, "DeoptimizationDataInliningPositionsIndex"),
	FIELD(shared_index, "DeoptimizationDataWrappedSharedFunctionInfoIndex|"
			    "DeoptimizationDataSharedFunctionInfoWrapperIndex|"
			    "DeoptimizationDataSharedFunctionInfoIndex"),
	FIELD(shared_type, "SHARED_FUNCTION_INFO_TYPE"),
	FIELD(scope_info_type, "SCOPE_INFO_TYPE"),
	FIELD(script_type, "SCRIPT_TYPE"),
	FIELD(debug_info_type, "DEBUG_INFO_TYPE"),
	FIELD(frame_marker, "off_fp_context_or_frame_type"),
	FIELD(frame_function, "off_fp_function"),
	FIELD(frame_bytecode, "off_fp_bytecode_array"),
	FIELD(frame_offset, "off_fp_bytecode_offset"),
	FIELD(bytecode_data, "BytecodeArray.data"),
	FIELD(bytecode_type, "BYTECODE_ARRAY_TYPE"),
	FIELD(first_context_type, "FirstContextType"),
	FIELD(last_context_type, "LastContextType"),
	FIELD(entry_frame, "frametype_EntryFrame"),
	FIELD(construct_entry_frame, "frametype_ConstructEntryFrame"),
};

/* V8 publishes only some fields of a Code, and not the same ones since 12. */
static const struct layout_field older_code[] = {
	FIELD(code_relocations, "Code.relocation_info"),
	FIELD(code_data, "Code.deoptimization_data"),
};

static const struct layout_field newer_code[] = {
	FIELD(code_start, "Code.instruction_start"),
	OWN(code_wrapper, "Code.wrapper"),
	OWN(bytecode_wrapper, "BytecodeArray.wrapper"),
};

struct reader {
	struct binary *bin;
	VEC(struct layout_row) rows;
};

/* "class_Script__name__Object" is "Script.name", whatever that release calls the field's type, and
 * "type_Script__SCRIPT_TYPE" is "SCRIPT_TYPE". */
static char *row_name(const char *name)
{
	const char *second = strstr(name, "__"), *third = second ? strstr(second + 2, "__") : NULL;

	if (third && !strncmp(name, CLASS, strlen(CLASS)) && second > name + strlen(CLASS))
		return xasprintf("%.*s.%.*s", (int)(second - name - strlen(CLASS)),
				 name + strlen(CLASS), (int)(third - second - 2), second + 2);
	return xstrdup(second && !strncmp(name, TYPE, strlen(TYPE)) ? second + 2 : name);
}

static bool take_symbol(const struct symbol *symbol, void *context)
{
	struct reader *reader = context;
	int32_t value = 0; /* as it is in .bss */

	if (strncmp(symbol->name, PREFIX, strlen(PREFIX)) != 0)
		return false;
	if (binary_read(reader->bin, symbol->address, &value, sizeof(value)))
		value = 0;
	vec_push(&reader->rows,
		 (struct layout_row){ row_name(symbol->name + strlen(PREFIX)), value });
	return false;
}

#define FILL(fields) layout_fill(table, fields, ARRAY_SIZE(fields), published)

/* The fields that it does not publish are the neighbours of those that it does. */
static const char *fill(const struct layout_table *table, struct published *published)
{
	struct v8_layout *layout = &published->layout;
	const char *missing = FILL(every_release);

	layout->external_chars = published->string_resource + WORD;
	layout->script_line_offset = layout->script_name + WORD;
	layout->script_id = published->script_line_ends + WORD;
	if (!FILL(older_code)) {
		/* Between them are its positions and its InstructionStream. */
		layout->code_start = layout->code_data + 3 * WORD;
		layout->code_positions = layout->code_data + WORD;
		/* After its length come its constants and its handlers. */
		layout->bytecode_positions = layout->array_length + 3 * WORD;
		return missing;
	}
	missing = missing ?: FILL(newer_code);
	layout->code_positions = published->code_wrapper - WORD;
	layout->code_data = layout->code_positions - WORD;
	layout->bytecode_positions = published->bytecode_wrapper + WORD;
	return missing;
}

int v8_read_layout(const struct vm *vm, struct v8_layout *layout, struct error *err)
{
	struct reader reader = { .bin = vm->module->binary };
	struct published published = { 0 };
	const char *missing;

	binary_each_export(reader.bin, take_symbol, &reader);
	vec_push(&reader.rows, (struct layout_row){ 0 });
	missing = fill(&(struct layout_table){ .rows = reader.rows.items }, &published);
	vec_each(row, &reader.rows)
		free((char *)row->name);
	vec_free(&reader.rows);
	if (missing)
		return fail_hint(err, -ENOTSUP, "vmscope knows default builds of node 20 to 26",
				 "%s cannot be read: it does not publish %s", vm_title(vm).text,
				 missing);
	if (published.tagged_size != WORD)
		return fail_hint(err, -ENOTSUP, "use a default build of node",
				 "%s cannot be read: it compresses pointers", vm_title(vm).text);
	*layout = published.layout;
	return 0;
}
