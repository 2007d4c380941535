/* The engine's layout. A table gives it, and the engine's own code is then read for the fields that
 * have moved between releases: with the release's own table they must agree, and with an older one
 * the code decides. */
#include <errno.h>
#include <string.h>

#include "arch/eval.h"
#include "proc/tls.h"
#include "vm/php/php.h"

#define MAX_STEPS 96
#define MAX_SHIFT 512 /* how far a field may be from where another release has it */

#define FIELD(member, name) LAYOUT_FIELD(struct php_layout, member, name)
#define GLOBAL(name) FIELD(globals.name, "zend_executor_globals." #name)
#define FRAME(name) FIELD(frame.name, "zend_execute_data." #name)
#define FUNCTION(name) FIELD(function.name, "zend_op_array." #name)
#define OP(name) FIELD(op.name, "zend_op." #name)

static const struct layout_field fields[] = {
	GLOBAL(current_execute_data),
	GLOBAL(vm_stack),
	GLOBAL(exception_op),
	GLOBAL(opline_before_exception),
	FRAME(opline),
	FRAME(call),
	FRAME(return_value),
	FRAME(func),
	FRAME(This),
	FRAME(prev_execute_data),
	FIELD(frame.call_info, "zend_execute_data.This.u1.type_info"),
	FIELD(frame.num_args, "zend_execute_data.This.u2.num_args"),
	FUNCTION(type),
	FUNCTION(fn_flags),
	FUNCTION(function_name),
	FUNCTION(scope),
	FUNCTION(last),
	FUNCTION(opcodes),
	FUNCTION(filename),
	FUNCTION(line_start),
	FIELD(op.size, "sizeof(zend_op)"),
	OP(op1),
	OP(op2),
	OP(extended_value),
	OP(lineno),
	OP(opcode),
	OP(op1_type),
	OP(op2_type),
	FIELD(generator.execute_data, "zend_generator.execute_data"),
	FIELD(generator.parent, "zend_generator.node.parent"),
	FIELD(generator.children, "zend_generator.node.children"),
	FIELD(generator.single, "zend_generator.node.child.single"),
	FIELD(generator.execute_fake, "zend_generator.execute_fake"),
	FIELD(string.h, "zend_string.h"),
	FIELD(string.len, "zend_string.len"),
	FIELD(string.val, "zend_string.val"),
	FIELD(class_name, "zend_class_entry.name"),
	FIELD(zval_type, "zval.u1.v.type"),
	FIELD(internal_function, "ZEND_INTERNAL_FUNCTION"),
	FIELD(eval_code, "ZEND_EVAL_CODE"),
	FIELD(call_top, "ZEND_CALL_TOP"),
	FIELD(call_generator, "ZEND_CALL_GENERATOR"),
	FIELD(acc_closure, "ZEND_ACC_CLOSURE"),
	FIELD(acc_static, "ZEND_ACC_STATIC"),
	FIELD(acc_trampoline, "ZEND_ACC_CALL_VIA_TRAMPOLINE"),
	FIELD(is_const, "IS_CONST"),
	FIELD(is_unused, "IS_UNUSED"),
	FIELD(object_class, "zend_object.ce"),
	FIELD(referred, "zend_reference.val"),
	FIELD(type.string, "IS_STRING"),
	FIELD(type.object, "IS_OBJECT"),
	FIELD(type.reference, "IS_REFERENCE"),
	FIELD(type.indirect, "IS_INDIRECT"),
	FIELD(exception_ops, "exception_ops"),
	FIELD(eval, "ZEND_EVAL"),
	FIELD(include, "ZEND_INCLUDE"),
	FIELD(include_once, "ZEND_INCLUDE_ONCE"),
	FIELD(require, "ZEND_REQUIRE"),
	FIELD(require_once, "ZEND_REQUIRE_ONCE"),
};

/* Each struct is read up to the last of its fields that is needed. */
static bool fits_buffers(const struct php_layout *layout)
{
	return layout->frame.prev_execute_data + sizeof(uint64_t) <= PHP_FRAME_BYTES &&
	       layout->function.line_start + sizeof(uint32_t) <= PHP_FUNCTION_BYTES &&
	       layout->function.opcodes < layout->function.filename && layout->op.size &&
	       layout->op.size <= PHP_OP_BYTES;
}

bool php_layout_fill(const struct layout_table *table, struct php_layout *layout)
{
	return !layout_fill(table, fields, ARRAY_SIZE(fields), layout) && fits_buffers(layout);
}

/* What the engine's code shows. The globals' offsets are from `globals`. */
struct evidence {
	uint64_t globals; /* 0 in a thread-safe build */
	uint64_t current_execute_data, opline_before_exception, opcodes, last, filename;
	uint64_t resources; /* the thread-local variable that leads to the globals */
	bool has_resources;
};

/* Whether the instruction stores a word that it has loaded. Gives both addresses. */
static bool copies(struct eval *eval, const struct insn *insn, const struct value **from,
		   const struct value **to)
{
	if (insn->kind != INSN_MOVE || insn->to.size != sizeof(uint64_t))
		return false;
	*to = eval_address(eval, &insn->to);
	*from = value_address(eval_operand(eval, &insn->from));
	return *to && *from;
}

static bool is_argument_field(const struct value *address, int argument, uint64_t offset)
{
	return address->origin == ORIGIN_START && address->reg == convention.arguments[argument] &&
	       !address->index && address->offset == offset;
}

/* A global's address is the sum of a thread's pointer, a variable and a constant. */
static void note_resources(const struct value *address, struct evidence *seen)
{
	struct value base = { address->origin, address->size, .source = address->source };

	seen->has_resources = value_is_thread_local(&base, &seen->resources) ||
			      value_is_thread_local(address->index, &seen->resources);
}

/* zend_init_code_execute_data(frame, op_array) links the frame in, and gives it its first opline.
 */
static void read_frame_setup(struct binary *bin, const struct php_layout *layout,
			     struct evidence *seen)
{
	struct eval *eval =
		eval_export(bin, "zend_init_code_execute_data", EVAL_STRAIGHT, MAX_STEPS);
	const struct value *from, *to;
	const struct insn *insn;

	while ((insn = eval_next(eval))) {
		if (!copies(eval, insn, &from, &to))
			continue;
		if (is_argument_field(to, 0, layout->frame.prev_execute_data)) {
			seen->current_execute_data = from->offset - seen->globals;
			note_resources(from, seen);
		} else if (is_argument_field(to, 0, layout->frame.opline) &&
			   is_argument_field(from, 1, from->offset)) {
			seen->opcodes = from->offset;
		}
	}
	eval_close(eval);
}

/* zend_clear_exception() gives the current frame its opline back. */
static void read_exception_end(struct binary *bin, const struct php_layout *layout,
			       struct evidence *seen)
{
	struct eval *eval = eval_export(bin, "zend_clear_exception", EVAL_EACH_ONCE, MAX_STEPS);
	const struct value *from, *to;
	const struct insn *insn;

	while ((insn = eval_next(eval)))
		if (copies(eval, insn, &from, &to) && to->origin == ORIGIN_LOADED &&
		    to->offset == layout->frame.opline &&
		    to->source->offset - seen->globals == seen->current_execute_data)
			seen->opline_before_exception = from->offset - seen->globals;
	eval_close(eval);
}

/* The only word that zend_get_executed_filename_ex() reads of a frame's function. */
static void read_filename_getter(struct binary *bin, const struct php_layout *layout,
				 struct evidence *seen)
{
	struct eval *eval =
		eval_export(bin, "zend_get_executed_filename_ex", EVAL_EACH_ONCE, MAX_STEPS);
	struct value function, frame;
	const struct insn *insn;
	uint64_t offset, func;

	while ((insn = eval_next(eval)))
		if (insn->from.kind == OPERAND_MEMORY && insn->from.size == sizeof(uint64_t) &&
		    value_is_field(eval_operand(eval, &insn->from), &function, &offset) &&
		    value_is_field(&function, &frame, &func) && func == layout->frame.func)
			seen->filename = offset;
	eval_close(eval);
}

/* `last` is the nearest field before `opcodes`, with or without padding between. pass_two(op_array)
 * soon reads it. */
static void read_last_pass(struct binary *bin, struct evidence *seen)
{
	struct eval *eval = eval_export(bin, "pass_two", EVAL_EACH_ONCE, MAX_STEPS);
	const struct value *from;
	const struct insn *insn;

	while ((insn = eval_next(eval)))
		if (insn->from.size == sizeof(uint32_t) &&
		    (from = eval_address(eval, &insn->from)) &&
		    is_argument_field(from, 0, from->offset) && from->offset < seen->opcodes &&
		    from->offset > seen->last)
			seen->last = from->offset;
	eval_close(eval);
}

/* Moves a field to where the code has it, and with it the neighbour that upstream keeps beside it.
 * False if that cannot be right, or if `may_move` is false and it is not there already. */
static bool settle(uint32_t *field, uint32_t *neighbour, uint64_t seen, bool may_move)
{
	int64_t shift = (int64_t)(seen - *field);

	if (!seen || shift % (int)sizeof(uint64_t) || shift < -MAX_SHIFT || shift > MAX_SHIFT)
		return false;
	*field += shift;
	*neighbour += shift;
	return may_move || !shift;
}

static bool agree(struct php_layout *layout, const struct evidence *seen, bool may_move)
{
	uint32_t unused = 0;

	if (may_move && seen->opcodes - seen->last > sizeof(uint64_t))
		return false;
	if (may_move)
		layout->function.last = seen->last;
	return settle(&layout->globals.current_execute_data, &layout->globals.vm_stack,
		      seen->current_execute_data, may_move) &&
	       settle(&layout->globals.opline_before_exception, &layout->globals.exception_op,
		      seen->opline_before_exception, may_move) &&
	       settle(&layout->function.opcodes, &unused, seen->opcodes, may_move) &&
	       settle(&layout->function.filename, &layout->function.line_start, seen->filename,
		      may_move) &&
	       fits_buffers(layout);
}

/* A thread-safe build with no table of its own starts from the usual build's. */
static const struct layout_table *pick_table(const struct vm *vm, bool thread_safe, bool *verified)
{
	const struct layout_table *table =
		thread_safe ? layout_pick(layout_tables, "php", vm->version, "zts", verified)
			    : NULL;

	if (table && *verified)
		return table;
	table = layout_pick(layout_tables, "php", vm->version, "", verified);
	*verified &= !thread_safe;
	return table;
}

int php_find_layout(const struct vm *vm, struct php_config *config, bool *verified,
		    struct error *err)
{
	struct binary *bin = vm->module->binary;
	struct php_layout *layout = &config->layout;
	struct symbol globals = { 0 };
	bool thread_safe = !binary_export(bin, "executor_globals", &globals);
	const struct layout_table *table = pick_table(vm, thread_safe, verified);
	struct evidence seen = { .globals = thread_safe ? 0 : globals.address };

	if (!table || !php_layout_fill(table, layout))
		return fail_hint(err, -ENOTSUP, "run it on PHP 8.1 or later",
				 "%s is php %s, whose layouts vmscope does not know",
				 vm->target->label,
				 vm->version[0] ? vm->version : "of an unknown version");
	read_frame_setup(bin, layout, &seen);
	read_exception_end(bin, layout, &seen);
	read_filename_getter(bin, layout, &seen);
	read_last_pass(bin, &seen);
	if (!agree(layout, &seen, !*verified) ||
	    (thread_safe &&
	     !(seen.has_resources && binary_export(bin, "executor_globals_offset", &globals))))
		return fail_hint(err, -ENOTSUP, PHP_LAYOUT_CURE,
				 "%s: its code does not fit vmscope's layout for PHP %s",
				 vm_title(vm).text, table->release);
	config->globals = globals.address;
	return thread_safe ? tls_variable(vm->target, vm->module, seen.resources,
					  &config->resources, err)
			   : 0;
}
