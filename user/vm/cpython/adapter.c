/* The adapter for unmodified CPython: what it offers, and the plan for each. */
#include "vm/cpython/cpython.h"

#include <errno.h>

/* Prepares a plan whose programs read frames. */
static int use_frames(struct plan *plan, const char *object, struct error *err)
{
	struct cpython_config *config = plan_use(plan, object, sizeof(*config));
	int code = cpython_read_layout(&plan->vm, &config->at, err);

	plan->describe = cpython_describe;
	plan->line = cpython_line;
	if (code)
		return code;
	cpython_find_prologue(&plan->vm, config);
	return cpython_find_slot(&plan->vm, config, err);
}

static void name_opcodes(struct plan *plan, const struct cpython_opcodes *opcodes)
{
	for (int i = 0; i < CPYTHON_OPCODES; i++) {
		const struct cpython_opcode *opcode = &opcodes->by_number[i];
		char *name = opcode->name[0]		     ? xstrdup(opcode->name)
			     : plan->source == SOURCE_SAMPLE ? xasprintf("<%d>", i)
							     : NULL;

		vec_push(&plan->ops, (struct op_name){ name, opcode->tier });
	}
}

static void warn_of_jit(struct plan *plan, const char *consequence)
{
	char *setting = target_getenv(plan->vm.target, "PYTHON_JIT");

	if (setting && setting[0] && setting[0] != '0' && cpython_minor(&plan->vm) >= 13)
		plan_warn(plan, "PYTHON_JIT is set: %s.", consequence);
	free(setting);
}

static int plan_stacks(struct plan *plan, const struct request *request, struct error *err)
{
	(void)request;
	plan->sampler = "sample_stack";
	return use_frames(plan, "cpython", err);
}

static int plan_sampled_ops(struct plan *plan, const struct request *request, struct error *err)
{
	struct cpython_opcodes opcodes;
	struct cpython_config *config;
	int code;

	if (request->pairs)
		return fail_hint(err, -ENOTSUP, "leave out --source",
				 "samples cannot tell which opcode follows which");
	code = use_frames(plan, "cpython", err) ?: cpython_read_opcodes(&plan->vm, &opcodes, err);
	if (code)
		return code;
	plan->sampler = "sample_opcode";
	name_opcodes(plan, &opcodes);
	config = plan->config;
	for (int i = 0; i < CPYTHON_OPCODES; i++) {
		config->caches[i] = opcodes.by_number[i].caches;
		config->points_into_caches |= config->caches[i] > 0;
	}
	warn_of_jit(plan, "time in compiled code goes to the last opcode that it recorded");
	return 0;
}

static int plan_exact_ops(struct plan *plan, const struct request *request, struct error *err)
{
	struct cpython_opcodes opcodes;
	struct cpython_layout layout;
	struct dispatch_table table;
	int code = cpython_read_layout(&plan->vm, &layout, err)
			   ?: cpython_read_opcodes(&plan->vm, &opcodes, err);

	if (code)
		return code;
	name_opcodes(plan, &opcodes);
	warn_of_jit(plan, "opcodes that run as compiled code are not counted");
	table = cpython_dispatch_table(&plan->vm);
	return dispatch_plan(plan, request, &table, err);
}

static int plan_calls(struct plan *plan, const struct request *request, struct error *err)
{
	struct cpython_opcodes opcodes;

	if (request->trace_ops)
		return fail_hint(err, -ENOTSUP, "leave out --ops, or count them with `ops --exact`",
				 "%s: probes on calls do not see opcodes",
				 vm_title(&plan->vm).text);
	warn_of_jit(plan, "calls and returns within compiled code are not seen");
	return use_frames(plan, "cpython_calls", err) ?:
		       cpython_read_opcodes(&plan->vm, &opcodes, err) ?:
		       cpython_place_call_probes(plan, &opcodes, err);
}

static const struct offer offers[] = {
	{ COMMAND_STACKS, SOURCE_SAMPLE, .plan = plan_stacks },
	{ COMMAND_OPS, SOURCE_SAMPLE, .plan = plan_sampled_ops },
	{ COMMAND_OPS, SOURCE_UPROBE, .plan = plan_exact_ops },
	{ COMMAND_CALLS, SOURCE_UPROBE, .plan = plan_calls },
	{ 0 },
};

ADAPTER(cpython, .detect = cpython_detect, .offers = offers);
