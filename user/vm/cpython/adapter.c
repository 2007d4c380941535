/* The adapter for unmodified CPython: what it offers, and the plan for each. */
#include <errno.h>
#include <fnmatch.h>

#include "elf/functions.h"
#include "vm/cpython/cpython.h"
#include "vm/own_code.h"

#define FIRST_MINOR_WITH_JIT 13

/* Prepares a plan whose programs read frames. */
static int use_frames(struct plan *plan, const struct vm *vm, const char *object, struct error *err)
{
	struct cpython_config *config = plan_use(plan, object, sizeof(*config));
	struct symbol runtime;
	const struct module *owner = target_find_export(vm->target, "_PyRuntime", &runtime);

	/* A program that names _PyRuntime itself gets a copy, and the library's own is then unused.
	 */
	if (owner && owner != vm->module)
		return fail_hint(
			err, -ENOTSUP, "`vmscope ops --exact` does not need them",
			"%s: %s has taken over the interpreter's _PyRuntime, so its thread "
			"states cannot be found",
			vm_title(vm).text, module_name(owner));
	config->at = cpython_of(vm)->at;
	config->runtime = cpython_of(vm)->runtime.address;
	if (plan->sampler)
		cpython_find_prologue(vm, config);
	return cpython_find_slot(vm, config, err);
}

static void name_opcodes(struct plan *plan, const struct cpython_opcodes *opcodes)
{
	for (int i = 0; i < CPYTHON_OPCODES; i++) {
		const struct cpython_opcode *opcode = &opcodes->by_number[i];
		char *name = opcode->name[0] ? xstrdup(opcode->name)
			     : plan->sampler ? xasprintf("<%d>", i)
					     : NULL;

		vec_push(&plan->ops, (struct op_name){ name, opcode->tier });
	}
}

static bool may_call_c(const char *name)
{
	static const char *const of_python[] = { "*CALL_PY*",	   "*CALL_BOUND*", "CALL_KW_PY",
						 "CALL_KW_BOUND*", "CALL_ALLOC*",  "CALL_EX_PY" };

	for (size_t i = 0; i < ARRAY_SIZE(of_python); i++)
		if (!fnmatch(of_python[i], name, 0))
			return false;
	return !fnmatch("CALL*", name, 0) || !fnmatch("PRECALL*", name, 0);
}

static void describe_opcodes(struct cpython_config *config, const struct cpython_opcodes *opcodes)
{
	for (int i = 0; i < CPYTHON_OPCODES; i++) {
		config->caches[i] = opcodes->by_number[i].caches;
		config->points_into_caches |= config->caches[i] > 0;
		config->calls_c[i] = may_call_c(opcodes->by_number[i].name);
	}
}

static int plan_stacks(struct plan *plan, const struct vm *vm, const struct request *request,
		       struct error *err)
{
	static const char *const folded[] = { "_TAIL_CALL_*", NULL };
	static const char *const resumers[] = { "_greenlet*", NULL };
	struct extent loop = function_around(vm->module->binary, cpython_find_eval(vm));
	struct cpython_opcodes opcodes;
	struct cpython_config *config;
	struct error ignored;
	int code;

	plan->sampler = "sample_stack";
	code = use_frames(plan, vm, "cpython", err);
	if (code)
		return code;
	config = plan->config;
	if (!request->own_frames_only)
		cpython_find_awaits(vm, config);
	config->loop = loop.address;
	config->loop_size = loop.size;
	plan->measures = MEASURE_GC | MEASURE_JIT;
	if (loop.size && !cpython_read_opcodes(vm, &opcodes, &ignored)) {
		describe_opcodes(config, &opcodes);
		plan->measures |= MEASURE_BUILTINS;
	}
	plan->interpreter = (struct interpreter){ .folded = folded, .resumers = resumers };
	if (request->native)
		interpreter_add(&plan->interpreter, vm->module->binary, loop.address, PART_LOOP);
	return 0;
}

static int plan_sampled_ops(struct plan *plan, const struct vm *vm, const struct request *request,
			    struct error *err)
{
	struct cpython_opcodes opcodes;
	int code;

	if (request->pairs)
		return fail_hint(err, -ENOTSUP, "leave out --source",
				 "samples cannot tell which opcode follows which");
	plan->sampler = "sample_opcode";
	code = use_frames(plan, vm, "cpython", err) ?: cpython_read_opcodes(vm, &opcodes, err);
	if (code)
		return code;
	name_opcodes(plan, &opcodes);
	describe_opcodes(plan->config, &opcodes);
	return 0;
}

static int plan_exact_ops(struct plan *plan, const struct vm *vm, const struct request *request,
			  struct error *err)
{
	struct dispatch_table table = cpython_dispatch_table(vm);
	struct cpython_opcodes opcodes;
	int code = cpython_read_opcodes(vm, &opcodes, err);

	if (code)
		return code;
	name_opcodes(plan, &opcodes);
	return dispatch_plan(plan, vm, request, &table, err);
}

int cpython_plan_calls(struct plan *plan, const struct vm *vm, const struct request *request,
		       struct error *err)
{
	struct cpython_opcodes opcodes;

	if (request->trace_ops)
		return fail_hint(err, -ENOTSUP, "leave out --ops, or count them with `ops --exact`",
				 "%s: probes on calls do not see opcodes", vm_title(vm).text);
	plan_warn(plan,
		  "C builtins have no rows, and their time is their callers' own: CPython "
		  "inlines the common ones into its opcodes, so no probe would see every call. "
		  "`vmscope stacks --native` shows the C functions that run.");
	return use_frames(plan, vm, "cpython_calls", err) ?:
		       cpython_read_opcodes(vm, &opcodes, err) ?:
		       cpython_place_call_probes(plan, vm, &opcodes, err);
}

/* What a report lacks while the JIT is on, or NULL. */
static const char *lost_to_jit(const struct instance *instance)
{
	if (follows_frames(instance->request->command))
		return "calls and returns within compiled code are not seen";
	if (instance->request->command != COMMAND_OPS)
		return NULL;
	return instance->plan->sampler
		       ? "time in compiled code goes to the last opcode that it recorded"
		       : "opcodes that run as compiled code are not counted";
}

static void follow_jit(struct instance *instance)
{
	static const struct own_name compiler[] = {
		{ "_PyJIT_Compile", WORK_JIT },
		{ "_PyOptimizer_", WORK_JIT },
		{ "_PyJit_", WORK_JIT },
		{ "_Py_uop_", WORK_JIT },
		{ "optimize_uops", WORK_JIT },
		{ "uop_optimize", WORK_JIT },
		{ "translate_bytecode_to_trace", WORK_JIT },
		{ 0 },
	};
	struct cpython_config *config = instance->config;

	if (lost_to_jit(instance))
		instance_warn(instance, "PYTHON_JIT is set: %s.", lost_to_jit(instance));
	if (instance->request->command != COMMAND_STACKS)
		return;
	config->jit_is_on = true;
	if (!own_code_find(&config->own, instance->vm.module->binary, "", compiler))
		instance->status.measures &= ~MEASURE_JIT;
}

int cpython_attach(struct instance *instance, struct error *err)
{
	char *setting = target_getenv(instance->vm.target, "PYTHON_JIT");

	if (setting && setting[0] && setting[0] != '0' &&
	    cpython_of(&instance->vm)->minor >= FIRST_MINOR_WITH_JIT)
		follow_jit(instance);
	free(setting);
	cpython_check(instance);
	if (!instance->status.refusal.message[0])
		return 0;
	*err = instance->status.refusal;
	return -ENOTSUP;
}

static const struct offer offers[] = {
	{ COMMAND_STACKS, SOURCE_SAMPLE, .make = plan_stacks },
	{ COMMAND_OPS, SOURCE_SAMPLE, .make = plan_sampled_ops },
	{ COMMAND_OPS, SOURCE_UPROBE, .make = plan_exact_ops },
	{ COMMAND_CALLS, SOURCE_UPROBE, .make = cpython_plan_calls },
	{ 0 },
};

ADAPTER(cpython, .detect = cpython_detect, .offers = offers, .threads = cpython_threads,
	.tasks = cpython_tasks, CPYTHON_HOOKS);
