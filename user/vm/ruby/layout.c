/* Reads a release's table into what the programs and the self-check use. */
#include <errno.h>
#include <stdio.h>

#include "vm/ruby/ruby.h"

#define FIELD(member, names) LAYOUT_FIELD(struct ruby_layout, member, names)
#define OPTIONAL(member, names) LAYOUT_OPTIONAL(struct ruby_layout, member, names)
#define OWN(member, names) LAYOUT_FIELD(struct ruby_build, layout.member, names)
#define THREAD "rb_thread_struct."
#define RACTOR "rb_ractor_struct.threads."
#define EC "rb_execution_context_struct."
#define FRAME "rb_control_frame_struct."
#define BODY "rb_iseq_constant_body."
#define CLASS "RClass_and_rb_classext_t.classext."

static const struct layout_field fields[] = {
	FIELD(ec.vm_stack, EC "vm_stack"),
	FIELD(ec.vm_stack_size, EC "vm_stack_size"),
	FIELD(ec.cfp, EC "cfp"),
	FIELD(ec.thread_ptr, EC "thread_ptr"),
	FIELD(blocking_region_buffer, THREAD "blocking_region_buffer"),
	FIELD(frame.size, "sizeof(rb_control_frame_struct)"),
	FIELD(frame.pc, FRAME "pc"),
	FIELD(frame.sp, FRAME "sp"),
	FIELD(frame.iseq, FRAME "iseq"),
	FIELD(frame.ep, FRAME "ep"),
	FIELD(env.me_cref, "&VM_ENV_DATA_INDEX_ME_CREF"),
	FIELD(env.specval, "&VM_ENV_DATA_INDEX_SPECVAL"),
	FIELD(env.flags, "&VM_ENV_DATA_INDEX_FLAGS"),
	FIELD(magic.mask, "VM_FRAME_MAGIC_MASK"),
	FIELD(magic.method, "VM_FRAME_MAGIC_METHOD"),
	FIELD(magic.block, "VM_FRAME_MAGIC_BLOCK"),
	FIELD(magic.cfunc, "VM_FRAME_MAGIC_CFUNC"),
	FIELD(magic.dummy, "VM_FRAME_MAGIC_DUMMY"),
	FIELD(magic.cframe, "VM_FRAME_FLAG_CFRAME"),
	FIELD(magic.bmethod, "VM_FRAME_FLAG_BMETHOD"),
	FIELD(magic.finish, "VM_FRAME_FLAG_FINISH"),
	FIELD(magic.local, "VM_ENV_FLAG_LOCAL"),
	FIELD(iseq.body, "rb_iseq_struct.body"),
	FIELD(iseq.type, BODY "type"),
	FIELD(iseq.iseq_size, BODY "iseq_size"),
	FIELD(iseq.iseq_encoded, BODY "iseq_encoded"),
	FIELD(iseq.parent_iseq, BODY "parent_iseq"),
	FIELD(iseq.local_iseq, BODY "local_iseq"),
	FIELD(iseq.pathobj, BODY "location.pathobj"),
	FIELD(iseq.label, BODY "location.label"),
	FIELD(iseq.first_lineno, BODY "location.first_lineno"),
	FIELD(iseq.first_lineno_size, "sizeof(" BODY "location.first_lineno)"),
	FIELD(iseq.column, BODY "location.code_location.beg_pos.column"),
	FIELD(iseq.insns_info, BODY "insns_info.body"),
	FIELD(iseq.insns_info_size, BODY "insns_info.size"),
	FIELD(iseq.succ_index_table, BODY "insns_info.succ_index_table"),
	FIELD(iseq.entry_size, "sizeof(iseq_insn_info_entry)"),
	FIELD(iseq.line_no, "iseq_insn_info_entry.line_no"),
	FIELD(iseq_type.method, "ISEQ_TYPE_METHOD"),
	FIELD(iseq_type.block, "ISEQ_TYPE_BLOCK"),
	FIELD(iseq_type.rescue, "ISEQ_TYPE_RESCUE"),
	FIELD(iseq_type.ensure, "ISEQ_TYPE_ENSURE"),
	FIELD(iseq_type.eval, "ISEQ_TYPE_EVAL"),
	FIELD(type.mask, "RUBY_T_MASK"),
	FIELD(type.class, "RUBY_T_CLASS"),
	FIELD(type.module, "RUBY_T_MODULE"),
	FIELD(type.string, "RUBY_T_STRING"),
	FIELD(type.array, "RUBY_T_ARRAY"),
	FIELD(type.singleton, "RUBY_FL_SINGLETON"),
	FIELD(type.imemo_mask, "flags(IMEMO_MASK)"),
	FIELD(type.svar, "flags(imemo_svar)"),
	FIELD(type.ment, "flags(imemo_ment)"),
	FIELD(method.cref_or_me, "vm_svar.cref_or_me"),
	FIELD(method.def, "rb_callable_method_entry_struct.def"),
	FIELD(method.owner, "rb_callable_method_entry_struct.owner"),
	FIELD(method.original_id, "rb_method_definition_struct.original_id"),
	FIELD(array.embed_flag, "RARRAY_EMBED_FLAG"),
	FIELD(array.ary, "RArray.as.ary"),
	FIELD(array.ptr, "RArray.as.heap.ptr"),
	FIELD(string.noembed, "RSTRING_NOEMBED"),
	FIELD(string.encoding_mask, "RUBY_ENCODING_MASK"),
	FIELD(string.encoding_shift, "RUBY_ENCODING_SHIFT"),
	FIELD(string.len, "RString.len|RString.as.heap.len"),
	FIELD(string.ptr, "RString.as.heap.ptr"),
	FIELD(string.ary, "RString.as.embed.ary"),
	OPTIONAL(string.embed_len_mask, "RSTRING_EMBED_LEN_MASK"),
	OPTIONAL(string.embed_len_shift, "RSTRING_EMBED_LEN_SHIFT"),
	OPTIONAL(class.classpath, CLASS "classpath"),
	OPTIONAL(class.attached_object, CLASS "as.singleton_class.attached_object"),
	OPTIONAL(class.permanent_bit, CLASS "permanent_classpath:bit"),
	OPTIONAL(class.iv_ptr, "RCLASS_IVPTR"),
	OPTIONAL(class.ptr, "RClass.ptr"),
	OPTIONAL(class.iv_tbl, "rb_classext_struct.iv_tbl"),
	OPTIONAL(class.entries_bound, "st_table.entries_bound"),
	OPTIONAL(class.entries, "st_table.entries"),
	OPTIONAL(shape.list, "rb_vm_struct.shape_list"),
	OPTIONAL(shape.flag_shift, "SHAPE_FLAG_SHIFT"),
	OPTIONAL(shape.size, "sizeof(rb_shape)"),
	OPTIONAL(shape.edge_name, "rb_shape.edge_name"),
	OPTIONAL(shape.next_iv_index, "rb_shape.next_iv_index"),
	OPTIONAL(shape.parent_id, "rb_shape.parent_id"),
	FIELD(id.last_operator, "tLAST_OP_ID"),
	FIELD(id.scope_shift, "RUBY_ID_SCOPE_SHIFT"),
	OPTIONAL(id.attached, "id__attached__"),
	FIELD(frame.self, FRAME "self"),
	FIELD(class.klass, "RBasic.klass"),
	FIELD(class.super, CLASS "super|RClass.super"),
	FIELD(special.nil, "RUBY_Qnil"),
	FIELD(special.yes, "RUBY_Qtrue"),
	FIELD(special.fixnum, "RUBY_FIXNUM_FLAG"),
	FIELD(special.flonum_mask, "RUBY_FLONUM_MASK"),
	FIELD(special.flonum, "RUBY_FLONUM_FLAG"),
	FIELD(special.symbol, "RUBY_SYMBOL_FLAG"),
	FIELD(call.ci, "rb_call_data.ci"),
	FIELD(call.mid, "rb_callinfo.mid"),
	FIELD(call.flag, "rb_callinfo.flag"),
	FIELD(call.argc, "rb_callinfo.argc"),
	FIELD(call.embedded, "CI_EMBED_FLAG"),
	FIELD(call.argc_shift, "CI_EMBED_ARGC_SHFT"),
	FIELD(call.argc_mask, "CI_EMBED_ARGC_MASK"),
	FIELD(call.flag_shift, "CI_EMBED_FLAG_SHFT"),
	FIELD(call.id_shift, "CI_EMBED_ID_SHFT"),
	FIELD(call.block_argument, "VM_CALL_ARGS_BLOCKARG"),
	FIELD(undef, "RUBY_Qundef"),
	FIELD(late_pc, "leaf_instructions_move_pc_last"),
	FIELD(merges_rescue, "backtrace_merges_rescue"),
	FIELD(hides_internal, "backtrace_hides_internal"),
};

static const struct layout_field loader_fields[] = {
	OWN(main_thread, "rb_vm_struct.ractor.main_thread"),
	OWN(ec, "rb_thread_struct.ec"),
	OWN(klass, "RBasic.klass"),
	OWN(jit_resumes, "jit_resumes_after_throw"),
	OWN(thread.ractor, THREAD "ractor"),
	OWN(thread.name, THREAD "name"),
	OWN(thread.locking_mutex, THREAD "locking_mutex"),
	OWN(thread.blocking_region_buffer, THREAD "blocking_region_buffer"),
	OWN(thread.in_queue, THREAD "sched.node.readyq|" THREAD "native_thread_data.node.gvl"),
	OWN(thread.status_bit, THREAD "status:bit"),
	OWN(thread.status_bits, THREAD "status:bits"),
	OWN(thread.stopped, "THREAD_STOPPED"),
	OWN(thread.stopped_forever, "THREAD_STOPPED_FOREVER"),
	OWN(nil, "RUBY_Qnil"),
	OWN(gvl_owner, RACTOR "sched.running|" RACTOR "gvl.owner"),
	OWN(gvl_queue, RACTOR "sched.readyq|" RACTOR "gvl.waitq"),
	OWN(thread_ptr, EC "thread_ptr"),
	OWN(fiber_ptr, EC "fiber_ptr"),
};

const char *ruby_layout_fill(const struct layout_table *table, struct ruby_layout *layout)
{
	return layout_fill(table, fields, ARRAY_SIZE(fields), layout);
}

/* The last field of each struct that the programs copy in one read. */
static bool fits_the_programs(const struct ruby_layout *layout)
{
	return layout->ec.cfp < RUBY_CONTEXT_BYTES && layout->frame.ep < RUBY_FRAME_BYTES &&
	       layout->frame.size >= RUBY_FRAME_BYTES &&
	       layout->env.flags + sizeof(uint64_t) == RUBY_ENVIRONMENT_BYTES &&
	       layout->iseq.local_iseq < RUBY_BODY_BYTES &&
	       layout->method.owner < RUBY_OBJECT_BYTES && layout->string.ptr < RUBY_OBJECT_BYTES;
}

int ruby_pick_layout(struct build *build, const struct vm *vm, struct error *err)
{
	const struct layout_table *picked =
		layout_pick(layout_tables, "ruby", vm->version, "", &build->verified);
	struct ruby_build *ruby = build->facts;
	struct layout_table *table;
	const char *missing;

	if (!picked)
		return fail_hint(err, -ENOTSUP, "vmscope reads Ruby 3.1 and later",
				 "%s is ruby %s, whose layout vmscope does not know",
				 vm->target->label, vm->version);
	snprintf(ruby->release, sizeof(ruby->release), "%s", picked->release);
	table = layout_with_dwarf(picked, vm->module->binary);
	missing = ruby_layout_fill(table, &ruby->config.layout)
			  ?: layout_fill(table, loader_fields, ARRAY_SIZE(loader_fields), ruby);
	free(table);
	if (!missing && fits_the_programs(&ruby->config.layout))
		return 0;
	return fail_hint(err, -ENOTSUP, "a newer vmscope may know this build",
			 "%s: vmscope cannot follow its layout of %s", vm_title(vm).text,
			 missing ?: "frames and code");
}
