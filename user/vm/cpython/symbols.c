/* Finds the interpreter's functions, also in a program that has hidden their symbols and been
 * stripped. */
#include "arch/eval.h"
#include "arch/references.h"
#include "elf/constants.h"
#include "elf/functions.h"
#include "vm/cpython/cpython.h"

#define EVAL "_PyEval_EvalFrameDefault"
/* The interpreter's path for errors starts with this message, and then adds to the traceback. */
#define ERROR_MESSAGE "error return without exception set"
#define ERROR_PATH_STEPS 32
#define AUDIT_EVENT "sys._getframe"
#define AUDIT_STEPS 128

uint64_t cpython_symbol(const struct vm *vm, const char *name)
{
	struct symbol symbol;

	return binary_symbol(vm->module->binary, name, &symbol) ? symbol.address : 0;
}

struct dispatch_table cpython_dispatch_table(const struct vm *vm)
{
	struct dispatch_table table = { .count = CPYTHON_OPCODES,
					.function = cpython_symbol(vm, EVAL) };
	address_list uses = { 0 };

	if (!table.function)
		references_to_string(vm->module->binary, ERROR_MESSAGE, &uses);
	if (uses.count)
		table.function = function_around(vm->module->binary, uses.items[0]).address;
	vec_free(&uses);
	return table;
}

/* A function that large starts by making its frame, and its .cold part does not. */
static bool starts_a_function(struct binary *bin, uint64_t address)
{
	struct eval *eval = eval_open(bin, address, EVAL_STRAIGHT, 2);
	const struct insn *insn;
	bool pushes = false;

	while ((insn = eval_next(eval)))
		pushes |= insn->kind == INSN_PUSH || insn->written & REGISTER_BIT(convention.stack);
	eval_close(eval);
	return pushes;
}

uint64_t cpython_find_eval(const struct vm *vm)
{
	uint64_t named = cpython_symbol(vm, EVAL), handlers[CPYTHON_OPCODES];
	struct dispatch_table table;
	struct extent part = { 0 };
	struct error ignored;

	if (named)
		return named;
	table = cpython_dispatch_table(vm);
	if (dispatch_read(vm, &table, handlers, &ignored))
		return 0;
	for (size_t i = 0; i < table.count; i++) {
		if (extent_holds(part, handlers[i]))
			continue;
		part = function_around(vm->module->binary, handlers[i]);
		if (part.size && starts_a_function(vm->module->binary, part.address))
			return part.address;
	}
	return 0;
}

/* The first function after `start` that is called with a frame's frame object. */
static uint64_t called_with_frame_object(const struct vm *vm, uint64_t start)
{
	uint64_t wanted = layout_value(cpython_of(vm)->table, "_PyInterpreterFrame.frame_obj", 0);
	struct eval *eval = eval_open(vm->module->binary, start, EVAL_EVERY_PATH, ERROR_PATH_STEPS);
	uint64_t found = 0, offset;
	const struct insn *insn;
	struct value frame;

	while (wanted && !found && (insn = eval_next(eval)))
		if (insn->kind == INSN_CALL &&
		    value_is_field(eval_register(eval, convention.arguments[0]), &frame, &offset) &&
		    offset == wanted)
			found = insn->target;
	eval_close(eval);
	return found;
}

uint64_t cpython_find_unwinder(const struct vm *vm)
{
	uint64_t found = cpython_symbol(vm, "PyTraceBack_Here");
	address_list uses = { 0 };

	if (!found)
		references_to_string(vm->module->binary, ERROR_MESSAGE, &uses);
	vec_each(use, &uses)
		found = found ?: called_with_frame_object(vm, *use);
	vec_free(&uses);
	return found;
}

/* sys._getframe() raises an audit event, whose first argument in 3.9 is the GIL's holder. */
uint64_t cpython_find_current_state(struct binary *bin)
{
	struct extent function = function_with_string(bin, AUDIT_EVENT);
	struct eval *eval = eval_open(bin, function.address, EVAL_EACH_ONCE, AUDIT_STEPS);
	uint64_t event = constants_next_string(bin, AUDIT_EVENT, 0), number, found = 0;
	const struct insn *insn;

	while (function.size && !found && (insn = eval_next(eval)))
		if (insn->kind == INSN_CALL &&
		    value_is_number(eval_register(eval, convention.arguments[1]), &number) &&
		    number == event &&
		    value_is_global(eval_register(eval, convention.arguments[0]), &number))
			found = number;
	eval_close(eval);
	return found;
}
