/* Plans `stacks`: finds the interpreter's own functions, and those of its JITs. */
#include "elf/functions.h"
#include "vm/own_code.h"
#include "vm/ruby/ruby.h"

/* All that is in Rust is a JIT's, and so is the time to make its pages writable. */
static const struct own_name compilers[] = {
	{ "_ZN", WORK_JIT },
	{ "_R", WORK_JIT },
	{ "rb_yjit_mark_", WORK_JIT },
	{ "rb_jit_mark_", WORK_JIT },
	{ 0 },
};

/* Compiled code is entered from the loop, or from its caller without it. So it is the caller that
 * stands for the guest's frames. */
int ruby_plan_stacks(struct plan *plan, const struct vm *vm, const struct request *request,
		     struct error *err)
{
	struct binary *bin = vm->module->binary;
	struct extent loop = ruby_find_loop(vm), exec;
	int code = ruby_prepare(plan, "ruby", vm, err);
	struct ruby_config *config = plan->config;
	bool has_jit = config->yjit_enabled || config->zjit_entry;
	address_list callers = { 0 };

	if (code)
		return code;
	plan->sampler = "ruby_stack";
	plan->measures = MEASURE_BUILTINS | MEASURE_JIT | (config->heap.during_gc ? MEASURE_GC : 0);
	if (has_jit || request->native)
		ruby_add_callers(&callers, bin, loop.address);
	if (has_jit && callers.count) {
		exec = function_around(bin, callers.items[0]);
		config->loop = (typeof(config->loop)){ loop.address, loop.size };
		config->exec = (typeof(config->exec)){ exec.address, exec.size };
		own_code_find(&config->own, bin, "", compilers);
	}
	if (request->native) {
		vec_each(caller, &callers)
			interpreter_add(&plan->interpreter, bin, *caller, PART_LOOP);
		interpreter_add(&plan->interpreter, bin, loop.address, PART_FOLDED);
	}
	vec_free(&callers);
	return 0;
}
