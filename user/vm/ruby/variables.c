/* Finds the VM's variables. Few are exported, and packaged builds are stripped, so each is taken
 * from the code of a function of the C API that uses it. */
#include <elf.h>

#include "arch/eval.h"
#include "vm/ruby/ruby.h"

#define MAX_STEPS 96

static uint64_t exported(struct binary *bin, const char *name)
{
	struct symbol symbol;

	return binary_export(bin, name, &symbol) ? symbol.address : 0;
}

/* The global variable of `size` bytes that a value was loaded from, or 0. */
static uint64_t global_of(const struct value *value, unsigned size)
{
	uint64_t address;

	return value_is_global(value, &address) && value->size == size ? address : 0;
}

/* The first pointer in a global variable that a function follows. */
static uint64_t first_followed(struct binary *bin, const char *function)
{
	struct eval *eval = eval_export(bin, function, EVAL_EACH_ONCE, MAX_STEPS);
	const struct insn *insn;
	uint64_t found = 0;

	while (!found && (insn = eval_next(eval)))
		if (insn->from.kind == OPERAND_MEMORY)
			found = global_of(eval_register(eval, insn->from.reg), sizeof(uint64_t));
	eval_close(eval);
	return found;
}

/* The first global variable that a function passes to another as argument `index`. It goes into
 * the first function that it calls, if `depth` allows, in case that one was not inlined. */
static uint64_t first_passed(struct binary *bin, uint64_t function, int index, int depth)
{
	struct eval *eval = eval_open(bin, function, EVAL_EACH_ONCE, function ? MAX_STEPS : 0);
	uint64_t found = 0, callee = 0;
	const struct insn *insn;

	while (!found && (insn = eval_next(eval))) {
		if (insn->kind != INSN_CALL)
			continue;
		found = global_of(eval_register(eval, convention.arguments[index]),
				  sizeof(uint64_t));
		callee = callee ?: insn->target;
	}
	eval_close(eval);
	return found || !depth ? found : first_passed(bin, callee, index, depth - 1);
}

/* On arm64 the variable is read in a function of its own, which keeps the compiler from holding on
 * to its address while a fiber changes threads. */
static bool find_current_ec(struct binary *bin, uint64_t function, int depth, uint64_t *offset)
{
	struct eval *eval = eval_open(bin, function, EVAL_STRAIGHT, function ? MAX_STEPS : 0);
	const struct insn *insn;
	uint64_t callee = 0;
	bool found = false;

	while (!found && (insn = eval_next(eval))) {
		found = insn->kind == INSN_MOVE &&
			value_is_thread_local(eval_outcome(eval), offset);
		callee = callee ?: insn->kind == INSN_CALL ? insn->target : 0;
	}
	eval_close(eval);
	return found || (depth && find_current_ec(bin, callee, depth - 1, offset));
}

/* For an accessor of `vm->state->field` and nothing else: the two offsets. */
static bool find_heap_field(struct binary *bin, const char *function, uint64_t vm_pointer,
			    uint32_t *in_vm, uint32_t *field)
{
	struct eval *eval = eval_export(bin, function, EVAL_EACH_ONCE, MAX_STEPS);
	uint64_t inner = 0, outer = 0;
	const struct insn *insn;
	struct value state, vm;
	bool found = false;

	while (!found && (insn = eval_next(eval)) && insn->kind != INSN_CALL)
		found = value_is_field(eval_operand(eval, &insn->from), &state, &inner) &&
			value_is_field(&state, &vm, &outer) &&
			global_of(&vm, sizeof(uint64_t)) == vm_pointer;
	eval_close(eval);
	*in_vm = outer;
	*field = inner;
	return found;
}

/* The bit of a field that an accessor shifts down and returns, or 0. */
static uint32_t returned_bit(struct binary *bin, const char *function)
{
	struct eval *eval = eval_export(bin, function, EVAL_STRAIGHT, MAX_STEPS);
	const struct insn *insn;
	uint32_t bit = 0;

	while (!bit && (insn = eval_next(eval)))
		if (insn->kind == INSN_OTHER && insn->with.kind == OPERAND_NUMBER &&
		    (uint64_t)insn->with.value < 32)
			bit = 1U << insn->with.value;
	eval_close(eval);
	return bit;
}

/* For an accessor that calls a function for the state: the offset that it then reads, or 0. */
static uint32_t field_of_result(struct binary *bin, const char *function)
{
	struct eval *eval = eval_export(bin, function, EVAL_STRAIGHT, MAX_STEPS);
	uint64_t offset, found = 0;
	const struct insn *insn;
	struct value state;

	while ((insn = eval_next(eval)))
		if (insn->kind == INSN_RETURN && eval_calls(eval) == 1 &&
		    value_is_field(eval_register(eval, convention.result), &state, &offset) &&
		    state.origin == ORIGIN_RETURNED)
			found = offset;
	eval_close(eval);
	return found;
}

/* Without the count, each frame of each sample is named afresh. A modular collector hides both. */
static void find_heap(struct binary *bin, struct ruby_config *config)
{
	struct ruby_heap heap = { .during_gc = returned_bit(bin, "rb_during_gc") };
	uint32_t in_vm;

	if (!find_heap_field(bin, "rb_during_gc", config->vm_pointer, &heap.in_vm, &heap.flags))
		return;
	if (!find_heap_field(bin, "rb_gc_count", config->vm_pointer, &in_vm, &heap.count) ||
	    in_vm != heap.in_vm)
		heap.count = field_of_result(bin, "rb_gc_count");
	config->heap = heap;
}

/* The one-byte global variable that a function returns and that is all it does, or 0. */
static uint64_t returned_switch(struct binary *bin, uint64_t function)
{
	struct eval *eval = eval_open(bin, function, EVAL_STRAIGHT, MAX_STEPS);
	const struct insn *insn;
	uint64_t found = 0;

	while ((insn = eval_next(eval)) && insn_is_straight(insn))
		found = found ?: global_of(eval_operand(eval, &insn->from), 1);
	if (!insn || insn->kind != INSN_RETURN)
		found = 0;
	eval_close(eval);
	return found;
}

/* rb_yjit_enabled_p is a variable since 3.3. Before, it is a function, which 3.1 does not export:
 * there it is the one that decides whether `ruby -v` says "+YJIT". */
static uint64_t find_yjit_switch(struct binary *bin, const struct ruby_build *ruby)
{
	const struct insn *insn;
	struct symbol symbol;
	uint64_t found = 0;
	struct eval *eval;

	if (binary_export(bin, "rb_yjit_enabled_p", &symbol))
		return symbol.type == STT_FUNC ? returned_switch(bin, symbol.address)
					       : symbol.address;
	if (ruby->layout.jit_resumes)
		return 0;
	eval = eval_export(bin, "ruby_show_version", EVAL_EACH_ONCE, MAX_STEPS);
	while (!found && (insn = eval_next(eval)))
		if (insn->kind == INSN_CALL && insn->target)
			found = returned_switch(bin, insn->target);
	eval_close(eval);
	return found;
}

void ruby_find_variables(struct ruby_build *ruby, struct binary *bin)
{
	struct ruby_config *config = &ruby->config;

	config->vm_pointer = first_followed(bin, "ruby_vm_at_exit");
	config->id_names = first_passed(bin, exported(bin, "rb_id2str"), 0, 2);
	if (!config->layout.class.classpath)
		config->class_path_id = first_passed(bin, exported(bin, "rb_mod_name"), 1, 1);
	config->yjit_enabled = find_yjit_switch(bin, ruby);
	config->zjit_entry = exported(bin, "rb_zjit_entry");
	find_heap(bin, config);
	ruby->has_current_ec =
		find_current_ec(bin, exported(bin, "rb_errinfo"), 1, &ruby->current_ec);
	ruby->other_jit = exported(bin, "mjit_call_p") ?: exported(bin, "rb_rjit_call_p");
	ruby->object_class = exported(bin, "rb_cObject");
	ruby->boot_finished = exported(bin, "rb_cComplex"); /* it is set up after the VM */
}

static bool switch_is_on(const struct instance *instance, uint64_t address, size_t size)
{
	uint64_t value = 0;

	return address && instance_read(instance, address, &value, size) && value;
}

bool ruby_jit_is_on(const struct instance *instance)
{
	const struct ruby_config *config = &ruby_build_of(&instance->vm)->config;

	return switch_is_on(instance, config->yjit_enabled, 1) ||
	       switch_is_on(instance, config->zjit_entry, sizeof(uint64_t));
}

bool ruby_any_jit_is_on(const struct instance *instance)
{
	return ruby_jit_is_on(instance) ||
	       switch_is_on(instance, ruby_build_of(&instance->vm)->other_jit, 1);
}
