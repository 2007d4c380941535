/* `calls` and `trace` for a PHP that has no probes of its own. Its interpreter is one function,
 * with a label for each handler; an opcode has one for each combination of its operands' types. */
#include <errno.h>

#include "arch/eval.h"
#include "arch/references.h"
#include "elf/functions.h"
#include "vm/php/php.h"

#define MAX_STEPS 256
#define MAX_SETUP_STEPS 4096
#define MAX_HANDLERS 32 /* of one opcode */
/* An opcode's entry in `specs` has its first label, and rules above that. */
#define SPEC_START_MASK 0xffff

static const struct {
	const char *name, *program;
} opcodes[] = {
	{ "ZEND_DO_UCALL", "on_call" },
	{ "ZEND_DO_FCALL", "on_call" },
	{ "ZEND_DO_FCALL_BY_NAME", "on_call" },
	{ "ZEND_RETURN", "on_return" },
	{ "ZEND_RETURN_BY_REF", "on_return" },
	{ "ZEND_GENERATOR_CREATE", "on_return" },
	{ "ZEND_GENERATOR_RETURN", "on_return" },
	{ "ZEND_YIELD", "on_return" },
	{ "ZEND_YIELD_FROM", "on_return" },
	{ "ZEND_HANDLE_EXCEPTION", "on_exception" },
}, functions[] = {
	{ "execute_ex", "on_execute" },
	{ "php_request_shutdown", "on_request_end" },
	{ "zend_fiber_switch_context", "on_fiber_switch" },
};

/* The address that start-up code stores in a variable, or 0. */
static uint64_t first_value(struct binary *bin, uint64_t variable)
{
	address_list uses = { 0 };
	uint64_t value = 0, place;

	references_to(bin, variable, &uses);
	vec_each(use, &uses) {
		struct eval *eval = eval_open(bin, function_around(bin, *use).address,
					      EVAL_EACH_ONCE, MAX_SETUP_STEPS);
		const struct insn *insn;

		while (!value && (insn = eval_next(eval)))
			if (insn->kind == INSN_MOVE &&
			    value_is_number(eval_address(eval, &insn->to), &place) &&
			    place == variable)
				value_is_number(eval_outcome(eval), &value);
		eval_close(eval);
	}
	vec_free(&uses);
	return value;
}

/* zend_vm_set_opcode_handler() indexes both tables, each through a variable that points to it. They
 * differ in the size of their entries. The compiler may keep the pointer across a call, in a
 * register that it knows the callee to spare: it is then the last one that was loaded. */
static uint64_t find_table(struct binary *bin, uint64_t entry_size)
{
	struct eval *eval =
		eval_export(bin, "zend_vm_set_opcode_handler", EVAL_EACH_ONCE, MAX_STEPS);
	uint64_t variable = 0, last = 0;
	const struct value *entry;
	const struct insn *insn;

	while (!variable && (insn = eval_next(eval))) {
		if (insn->kind != INSN_MOVE || !(entry = eval_address(eval, &insn->from)))
			continue;
		if (insn->from.size == sizeof(last))
			value_is_number(entry, &last);
		if (insn->from.size != entry_size || !entry->index)
			continue;
		if (entry->origin == ORIGIN_LOADED)
			value_is_number(entry->source, &variable);
		else if (entry->origin == ORIGIN_COMPUTED && eval_calls(eval))
			variable = last;
	}
	eval_close(eval);
	return variable ? first_value(bin, variable) : 0;
}

struct handlers {
	struct binary *bin;
	uint64_t labels;
	uint32_t specs[UINT8_MAX + 2]; /* after the opcodes' comes that of the handler for none */
	uint32_t count;
};

static uint32_t first_label(const struct handlers *handlers, uint32_t opcode)
{
	return handlers->specs[opcode] & SPEC_START_MASK;
}

static uint64_t label_at(const struct handlers *handlers, uint32_t index)
{
	uint64_t label;

	return binary_read_pointer(handlers->bin, handlers->labels + index * sizeof(label), &label)
		       ? 0
		       : label;
}

static void add_once(struct plan *plan, const char *program, uint64_t address)
{
	vec_each(site, &plan->sites)
		if (site->address == address)
			return;
	vec_push(&plan->sites, (struct site){ program, .address = address });
}

/* An opcode's labels reach up to the next that is another's first. */
static bool add_handlers(struct plan *plan, const struct handlers *handlers, uint32_t opcode,
			 const char *program)
{
	uint32_t first = first_label(handlers, opcode),
		 end = first_label(handlers, handlers->count);
	uint64_t none = label_at(handlers, end);

	for (uint32_t other = 0; other < handlers->count; other++)
		if (first_label(handlers, other) > first && first_label(handlers, other) < end)
			end = first_label(handlers, other);
	if (end <= first || end - first > MAX_HANDLERS)
		return false;
	for (uint32_t index = first; index < end; index++) {
		uint64_t label = label_at(handlers, index);

		if (!function_around(handlers->bin, label).size)
			return false;
		if (label != none)
			add_once(plan, program, label);
	}
	return true;
}

static bool add_sites(struct plan *plan, struct binary *bin, uint32_t count)
{
	struct handlers handlers = { bin, find_table(bin, sizeof(uint64_t)), .count = count };
	uint64_t specs = find_table(bin, sizeof(uint32_t));
	struct symbol function;

	if (!specs || !handlers.labels ||
	    binary_read(bin, specs, handlers.specs, (count + 1) * sizeof(uint32_t)))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		uint32_t opcode = php_opcode(plan, opcodes[i].name);

		if (opcode >= count || !add_handlers(plan, &handlers, opcode, opcodes[i].program))
			return false;
	}
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		if (!binary_export(bin, functions[i].name, &function))
			return false;
		add_once(plan, functions[i].program, function.address);
	}
	return true;
}

int php_plan_calls(struct plan *plan, const struct vm *vm, const struct request *request,
		   struct error *err)
{
	struct php_config *config = php_plan(plan, vm, "php_calls");
	struct binary *bin = vm->module->binary;
	struct symbol executor, hook;

	if (request->trace_ops)
		return fail_hint(err, -ENOTSUP, "`vmscope ops` samples them",
				 "%s has no probe for each opcode", vm_title(vm).text);
	if (!config->registers)
		return fail_hint(err, -ENOTSUP, "`vmscope stacks` works on any build",
				 "%s was built without GCC's global registers, so a probe cannot "
				 "tell which frame is running",
				 vm_title(vm).text);
	if (!binary_export(bin, "execute_ex", &executor) ||
	    !binary_export(bin, "zend_execute_ex", &hook) ||
	    !add_sites(plan, bin, config->opcodes.count))
		return fail_hint(err, -ENOTSUP, "`vmscope stacks` works on any build",
				 "%s: cannot find the interpreter's handlers in %s",
				 vm_title(vm).text, module_name(vm->module));
	config->executor = executor.address;
	config->executor_hook = hook.address;
	plan_warn(plan, "PHP's builtins and the `get` hooks that it inlines are not counted");
	return 0;
}
