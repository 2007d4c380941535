/* Unmodified PHP, as CLI, FPM, CGI or libphp. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "arch/eval.h"
#include "elf/constants.h"
#include "vm/php/php.h"

#define LOOKS_FOR_JIT 20
#define MAX_STEPS 32
#define HYBRID_KIND 4
#define VERSION_PREFIX "X-Powered-By: PHP/"

static const char *const extra_ops[] = {
	[PHP_JIT_CODE] = "[jit code]",
	[PHP_UNKNOWN_OP] = "[unknown]",
};

static bool detect(struct vm *vm, const struct request *request)
{
	struct symbol symbol;

	(void)request;
	vm->module = target_find_export(vm->target, PHP_MARK, &symbol);
	if (!vm->module)
		return false;
	strcpy(vm->name, "php");
	constants_find_version(vm->module->binary, VERSION_PREFIX, vm->version,
			       sizeof(vm->version));
	return true;
}

static uint64_t answer_of(struct binary *bin, const char *function)
{
	struct eval *eval = eval_export(bin, function, EVAL_EACH_ONCE, MAX_STEPS);
	const struct insn *insn;
	uint64_t answer = 0;

	while ((insn = eval_next(eval)))
		if (insn->kind == INSN_RETURN)
			value_is_number(eval_register(eval, convention.result), &answer);
	eval_close(eval);
	return answer;
}

/* 8.1 does not say, but the hybrid kind of VM cannot do without them. */
static bool has_global_registers(struct binary *bin)
{
	return answer_of(bin, "zend_gcc_global_regs") ||
	       answer_of(bin, "zend_vm_kind") == HYBRID_KIND;
}

static int inspect(struct build *build, const struct vm *vm, struct error *err)
{
	struct php_config *config = build->facts = xcalloc(1, sizeof(*config));
	struct binary *bin = vm->module->binary;
	int code = php_find_layout(vm, config, &build->verified, err);
	struct symbol frameless;

	if (code)
		return code;
	if (!php_find_opcodes(bin, &config->opcodes))
		return fail(err, -ENOEXEC, "%s: cannot find the opcodes' names in %s",
			    vm_title(vm).text, module_name(vm->module));
	if (binary_export(bin, "zend_flf_functions", &frameless))
		config->frameless_functions = frameless.address;
	config->registers = has_global_registers(bin);
	config->waits_past_yield = strverscmp(vm->version, "8.4") < 0;
	return 0;
}

struct php_config *php_plan(struct plan *plan, const struct vm *vm, const char *object)
{
	struct php_config *config = plan_use(plan, object, sizeof(*config));

	memcpy(config, vm->build->facts, sizeof(*config));
	php_name_opcodes(vm->module->binary, plan);
	for (size_t i = 0; i < ARRAY_SIZE(extra_ops); i++)
		vec_push(&plan->ops, (struct op_name){ .name = xstrdup(extra_ops[i]) });
	php_describe_operands(plan);
	return config;
}

static int plan_samples(struct plan *plan, const struct vm *vm, const struct request *request,
			struct error *err)
{
	(void)err;
	if (!php_plan(plan, vm, "php")->registers)
		plan_warn(plan,
			  "This PHP was built without GCC's global registers: the innermost "
			  "line and opcode are the last that it saved, and may be earlier ones.");
	plan->sampler = request->command == COMMAND_OPS ? "sample_op" : "sample_stack";
	if (request->command == COMMAND_STACKS)
		php_plan_stacks(plan, vm, request);
	return 0;
}

static int check_once_started(struct instance *instance, struct error *err)
{
	struct php_state *state = instance->state;

	if (state->checked || !php_has_started(instance))
		return 0;
	state->checked = true;
	return php_check(instance, err);
}

static int attach(struct instance *instance, struct error *err)
{
	struct php_config *config = instance->config;
	bool in_use;

	instance->state = xcalloc(1, sizeof(struct php_state));
	if (instance->request->command == COMMAND_EXITS) {
		php_attach_exits(instance);
	} else if (instance->plan->sampler && instance->proc) {
		struct extent buffer = php_jit_buffer(instance->proc, &in_use);

		config->jit_buffer = buffer.address;
		config->jit_buffer_size = buffer.size;
		if (in_use)
			php_follow_jit(instance);
	}
	return check_once_started(instance, err);
}

static void look_for_jit(struct instance *instance)
{
	const struct php_config *config = instance->config;
	struct php_state *state = instance->state;
	struct extent buffer;
	bool in_use;

	if (state->looks++ >= LOOKS_FOR_JIT)
		return;
	buffer = php_jit_buffer(instance->proc, &in_use);
	if (!in_use)
		return;
	state->looks = LOOKS_FOR_JIT;
	if (instance->plan->sampler) {
		instance->status.outdated =
			buffer.address != config->jit_buffer || !config->jit_is_on;
		instance_warn(instance, "PHP's JIT is on. Compiled code does not keep its place: "
					"its samples have the "
					"right function but no line or opcode, and those in "
					"helpers that it calls may "
					"have an earlier line and opcode.");
	} else {
		instance->status.incomplete = true;
		instance_warn(instance,
			      "PHP's JIT is on, and the calls and returns of compiled code "
			      "pass no probe. Start PHP with -d opcache.jit=disable to see "
			      "them all, or use `vmscope stacks`.");
	}
}

static void poll_process(struct instance *instance)
{
	const struct php_state *state = instance->state;

	check_once_started(instance, &instance->status.refusal);
	if (instance->request->command == COMMAND_EXITS)
		php_poll_exits(instance);
	else if (state->checked)
		look_for_jit(instance);
}

static const struct offer offers[] = {
	{ COMMAND_STACKS, SOURCE_SAMPLE, .make = plan_samples },
	{ COMMAND_OPS, SOURCE_SAMPLE, .make = plan_samples },
	{ COMMAND_EXITS, SOURCE_UPROBE, .make = php_plan_exits },
	{ 0 },
};

ADAPTER(php, .detect = detect, .inspect = inspect, .offers = offers, .attach = attach,
	.poll = poll_process, .describe = php_describe);

static bool has_own_probes(const struct vm *vm)
{
	struct symbol unused;

	return binary_export(vm->module->binary, "dtrace_execute_ex", &unused);
}

static bool fires_own_probes(const struct vm *vm)
{
	char *setting = target_getenv(vm->target, "USE_ZEND_DTRACE");
	bool is_on = setting && strtol(setting, NULL, 10);

	free(setting);
	return is_on && has_own_probes(vm);
}

/* PHP's own probes are fewer, so they are used where they fire, unless --source asks for these. */
static bool detect_for_calls(struct vm *vm, const struct request *request)
{
	return follows_frames(request->command) && detect(vm, request) &&
	       (request->source == SOURCE_UPROBE || !fires_own_probes(vm));
}

static int plan_calls(struct plan *plan, const struct vm *vm, const struct request *request,
		      struct error *err)
{
	if (request->source != SOURCE_UPROBE && has_own_probes(vm))
		plan->notice = xstrdup("PHP's own call probes stay silent unless it starts with "
				       "USE_ZEND_DTRACE=1, so uprobes are used instead");
	return php_plan_calls(plan, vm, request, err);
}

static const struct offer call_offers[] = {
	{ COMMAND_CALLS, SOURCE_UPROBE, .make = plan_calls },
	{ 0 },
};

ADAPTER(php_calls, .detect = detect_for_calls, .inspect = inspect, .offers = call_offers,
	.attach = attach, .poll = poll_process, .describe = php_describe);
