/* What `stacks` needs to know of PHP besides its frames: its executor and its collector. */
#include "arch/eval.h"
#include "elf/functions.h"
#include "vm/php/php.h"

#define MAX_STEPS 32

/* Where the flag is that an accessor returns: an address, or in a thread-safe build an offset from
 * what the variable `globals` leads to. 0 if it is not found. */
static uint64_t find_flag(struct binary *bin, const char *accessor, uint64_t *globals)
{
	struct eval *eval = eval_export(bin, accessor, EVAL_STRAIGHT, MAX_STEPS);
	const struct value *address;
	const struct insn *insn;
	uint64_t found = 0;

	while (!found && (insn = eval_next(eval)))
		if (insn->from.size == 1 && (address = eval_address(eval, &insn->from))) {
			struct value base = { address->origin, address->size,
					      .source = address->source };

			if ((!address->origin && !address->index) ||
			    value_is_global(&base, globals) ||
			    value_is_global(address->index, globals))
				found = address->offset;
		}
	eval_close(eval);
	return found;
}

void php_plan_stacks(struct plan *plan, const struct vm *vm, const struct request *request)
{
	struct php_config *config = plan->config;
	struct binary *bin = vm->module->binary;
	uint64_t globals = 0, enabled = find_flag(bin, "gc_enabled", &globals);
	struct symbol executor = { 0 };

	plan->measures = MEASURE_BUILTINS | MEASURE_JIT;
	/* gc_active has no accessor, and lies between two flags that have. */
	if (enabled && find_flag(bin, "gc_protected", &globals) == enabled + 2) {
		config->gc_active = enabled + 1;
		config->gc_globals = globals;
		plan->measures |= MEASURE_GC;
	}
	binary_export(bin, "execute_ex", &executor);
	config->executor = executor.address;
	config->executor_size = executor.size;
	if (!request->native)
		return;
	plan->interpreter.outlasts_machine_stack = true;
	interpreter_add(&plan->interpreter, bin, executor.address, PART_LOOP);
	if (config->registers)
		interpreter_lend_frame(&plan->interpreter, bin, executor.address);
}

void php_follow_jit(struct instance *instance)
{
	struct module *module = php_jit_module(instance->vm.target);
	struct php_config *config = instance->config;
	uint64_t settings = module && module->mapped ? php_jit_settings(module->binary) : 0;

	config->jit_is_on = true;
	if (settings && php_jit_mode(instance, settings) == PHP_JIT_TRACES)
		config->jit_globals = module->bias + settings;
	else
		instance->status.measures &= ~MEASURE_JIT;
}
