#include "vm/hotspot/layout.h"

#include <string.h>

#include "vm/hotspot/published.h"

#define MAX_HEAPS 4
#define MAX_FLAGS 8192

#define FIELD(member, names) LAYOUT_FIELD(struct hotspot_facts, layout.member, names)
#define MAYBE(member, names) LAYOUT_OPTIONAL(struct hotspot_facts, layout.member, names)
#define OWN(member, names) LAYOUT_FIELD(struct hotspot_facts, member, names)

static const struct layout_field every_release[] = {
	FIELD(array_length, "GrowableArrayBase._len|GenericGrowableArray._len"),
	FIELD(array_data, "GrowableArray<int>._data"),
	FIELD(heap_memory, "CodeHeap._memory"),
	FIELD(heap_map, "CodeHeap._segmap"),
	FIELD(heap_shift, "CodeHeap._log2_segment_size"),
	FIELD(space_low, "VirtualSpace._low"),
	FIELD(space_high, "VirtualSpace._high"),
	FIELD(block_size, "sizeof(HeapBlock)"),
	FIELD(queue_buffer, "StubQueue._stub_buffer"),
	FIELD(queue_limit, "StubQueue._buffer_limit"),
	FIELD(blob_frame_words, "CodeBlob._frame_size"),
	FIELD(blob_header_size, "CodeBlob._header_size"),
	FIELD(nmethod_size, "sizeof(nmethod)"),
	FIELD(nmethod_method, "nmethod._method|CompiledMethod._method"),
	FIELD(nmethod_original_pc, "nmethod._orig_pc_offset"),
	FIELD(pcs.offset, "nmethod._scopes_pcs_offset"),
	FIELD(pc_offset, "PcDesc._pc_offset"),
	FIELD(pc_scope, "PcDesc._scope_decode_offset"),
	FIELD(pc_size, "sizeof(PcDesc)"),
	FIELD(method_constant, "Method._constMethod"),
	FIELD(constant_pool, "ConstMethod._constants"),
	FIELD(constant_words, "ConstMethod._constMethod_size"),
	FIELD(constant_flags, "ConstMethod._flags._flags|ConstMethod._flags"),
	FIELD(constant_code_bytes, "ConstMethod._code_size"),
	FIELD(constant_name, "ConstMethod._name_index"),
	FIELD(constant_signature, "ConstMethod._signature_index"),
	FIELD(constant_size, "sizeof(ConstMethod)"),
	FIELD(has_lines,
	      "ConstMethodFlags::_misc_has_linenumber_table|ConstMethod::_has_linenumber_table"),
	FIELD(pool_holder, "ConstantPool._pool_holder"),
	FIELD(pool_size, "sizeof(ConstantPool)"),
	MAYBE(pool_file, "ConstantPool._source_file_name_index"),
	MAYBE(class_file, "InstanceKlass._source_file_name_index"),
	FIELD(class_name, "Klass._name"),
	FIELD(symbol_length, "Symbol._length"),
	FIELD(symbol_body, "Symbol._body"),
	FIELD(symbol_hash, "Symbol._identity_hash|Symbol._hash_and_refcount"),
	FIELD(wrapper_anchor, "JavaCallWrapper._anchor"),
	FIELD(anchor_sp, "JavaFrameAnchor._last_Java_sp"),
	FIELD(anchor_pc, "JavaFrameAnchor._last_Java_pc"),
	FIELD(anchor_fp, "JavaFrameAnchor._last_Java_fp"),
	FIELD(thread_anchor, "JavaThread._anchor"),
	FIELD(thread_state, "JavaThread._thread_state"),
	FIELD(thread_terminated, "JavaThread._terminated"),
	FIELD(in_java, "_thread_in_Java"),
	FIELD(not_terminated, "JavaThread::_not_terminated"),
	FIELD(reason_shift, "Deoptimization::_reason_shift"),
	FIELD(reason_bits, "Deoptimization::_reason_bits"),
	FIELD(unloaded_reason, "Deoptimization::Reason_unloaded"),
	FIELD(heaps, "CodeCache._heaps"),
	FIELD(interpreter, "AbstractInterpreter._code"),
	FIELD(call_stub_return, "StubRoutines._call_stub_return_address"),
	LAYOUT_OPTIONAL(struct hotspot_facts, reason_names, "Deoptimization._trap_reason_name"),
	MAYBE(heap, "Universe._collectedHeap"),
	MAYBE(gc_active, "CollectedHeap._is_stw_gc_active|CollectedHeap._is_gc_active"),
	LAYOUT_OPTIONAL(struct hotspot_facts, oop_base,
			"CompressedOops._base|CompressedOops._narrow_oop._base"),
	LAYOUT_OPTIONAL(struct hotspot_facts, oop_shift,
			"CompressedOops._shift|CompressedOops._narrow_oop._shift"),
	OWN(reason_count, "Deoptimization::Reason_LIMIT"),
	OWN(flags, "JVMFlag.flags"),
	OWN(flag_count, "JVMFlag.numFlags"),
	OWN(flag_size, "sizeof(JVMFlag)"),
	OWN(flag_name, "JVMFlag._name"),
	OWN(flag_value, "JVMFlag._addr"),
};

/* Up to 22, an nmethod holds all of its parts. */
static const struct layout_field parts_inside[] = {
	FIELD(code.pointer, "CodeBlob._code_begin"),
	FIELD(entry.pointer, "nmethod._verified_entry_point"),
	FIELD(scopes.pointer, "CompiledMethod._scopes_data_begin"),
	FIELD(pcs_end.offset, "nmethod._dependencies_offset"),
	FIELD(metadata.offset, "nmethod._metadata_offset"),
	FIELD(handler.pointer, "CompiledMethod._deopt_handler_begin"),
	FIELD(handle_handler.pointer, "CompiledMethod._deopt_mh_handler_begin"),
};

/* From 23 on, its scopes are outside the code cache. */
static const struct layout_field scopes_outside[] = {
	FIELD(code.offset, "CodeBlob._code_offset"),
	FIELD(entry.offset, "CodeBlob._code_offset"),
	FIELD(entry.short_offset, "nmethod._verified_entry_offset"),
	FIELD(scopes.pointer, "nmethod._immutable_data"),
	FIELD(scopes.offset, "nmethod._scopes_data_offset"),
	FIELD(pcs.pointer, "nmethod._immutable_data"),
	FIELD(pcs_end.pointer, "nmethod._immutable_data"),
	FIELD(pcs_end.offset, "nmethod._scopes_data_offset"),
	FIELD(handler.offset, "nmethod._deopt_handler_offset|nmethod._deopt_handler_entry_offset"),
	MAYBE(handle_handler.offset, "nmethod._deopt_mh_handler_offset"),
};

static const struct layout_field metadata_inside[] = {
	FIELD(metadata.offset, "CodeBlob._data_offset"),
	FIELD(metadata.short_offset, "nmethod._metadata_offset"),
};

/* And from 25 on, so is its metadata. */
static const struct layout_field metadata_outside[] = {
	FIELD(metadata.pointer, "CodeBlob._mutable_data"),
	FIELD(metadata.offset, "CodeBlob._relocation_size"),
};

#define FILL(fields) layout_fill(table, fields, ARRAY_SIZE(fields), facts)

static const char *fill(const struct layout_table *table, struct hotspot_facts *facts)
{
	const char *missing = FILL(every_release);
	uint64_t value;

	if (missing)
		return missing;
	/* The hash is the upper half of that field. */
	if (layout_find(table, "Symbol._hash_and_refcount", &value))
		facts->layout.symbol_hash += sizeof(uint16_t);
	if (!layout_find(table, "nmethod._immutable_data", &value))
		return FILL(parts_inside);
	if (layout_find(table, "CodeBlob._mutable_data", &value))
		return FILL(scopes_outside) ?: FILL(metadata_outside);
	return FILL(scopes_outside) ?: FILL(metadata_inside);
}

const char *hotspot_read_facts(struct module *jvm, const struct process *proc,
			       struct hotspot_facts *facts)
{
	struct layout_table table = hotspot_read_published(jvm, proc);
	const struct hotspot_layout *layout = &facts->layout;
	const char *missing;

	memset(facts, 0, sizeof(*facts));
	missing = fill(&table, facts);
	hotspot_free_published(&table);
	if (!missing && (!layout->pc_size || layout->symbol_body <= layout->symbol_length ||
			 layout->reason_shift + (uint64_t)layout->reason_bits >= 32))
		return "offsets that make sense";
	return missing;
}

/* 0 if it cannot be read. */
static uint64_t word_at(const struct process *proc, uint64_t address)
{
	uint64_t word;

	return process_read(proc, address, &word, sizeof(word)) ? 0 : word;
}

/* The interpreter is made after both. */
bool hotspot_has_started(const struct vm *vm, const struct process *proc,
			 const struct hotspot_layout *layout)
{
	return proc && vm->module->mapped && word_at(proc, vm->module->bias + layout->interpreter);
}

bool hotspot_makes_sense(const struct instance *instance, const struct hotspot_layout *layout)
{
	const struct process *proc = instance->proc;
	uint64_t bias = instance->vm.module->bias, heaps = word_at(proc, bias + layout->heaps);
	uint64_t stub = word_at(proc, bias + layout->call_stub_return);
	uint64_t each = word_at(proc, heaps + layout->array_data);
	uint32_t count = word_at(proc, heaps + layout->array_length);

	for (uint32_t i = 0; i < count && i < MAX_HEAPS; i++) {
		uint64_t space = word_at(proc, each + i * sizeof(uint64_t)) + layout->heap_memory;

		if (stub >= word_at(proc, space + layout->space_low) &&
		    stub < word_at(proc, space + layout->space_high))
			return true;
	}
	return false;
}

bool hotspot_read_flag(const struct instance *instance, const char *name, size_t size,
		       uint32_t *value)
{
	const struct hotspot_facts *facts = instance->vm.build->facts;
	const struct process *proc = instance->proc;
	const struct module *jvm = instance->vm.module;
	uint64_t flag = word_at(proc, jvm->bias + facts->flags);
	uint64_t count = word_at(proc, jvm->bias + facts->flag_count);
	char found[64];

	*value = 0;
	for (uint64_t i = 0; i < count && i < MAX_FLAGS; i++, flag += facts->flag_size)
		if (!binary_read_string(jvm->binary,
					word_at(proc, flag + facts->flag_name) - jvm->bias, found,
					sizeof(found)) &&
		    !strcmp(found, name))
			return !process_read(proc, word_at(proc, flag + facts->flag_value), value,
					     size);
	return false;
}
