/* Plans `exits` for YJIT and ZJIT, and tells when neither is on. */
#include <errno.h>
#include <string.h>

#include "vm/ruby/ruby.h"

#define JIT_CURE "start Ruby with --yjit or --zjit, or call RubyVM::YJIT.enable"

static bool has_option(const struct target *target, const char *option)
{
	return target_has_option(target, option, (const char *const[]){ "RUBYOPT", NULL });
}

/* A VM that has only just started has not acted on its options yet. */
static bool asks_for_jit(const struct target *target)
{
	static const char *const options[] = { "--yjit", "--zjit", "--jit" };
	static const char *const variables[] = { "RUBY_YJIT_ENABLE", "RUBY_ZJIT_ENABLE" };
	bool found = false;

	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		found |= has_option(target, options[i]);
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		char *value = target_getenv(target, variables[i]);

		if (value)
			found = true;
		free(value);
	}
	return found && !has_option(target, "--yjit-disable") &&
	       !has_option(target, "--zjit-disable");
}

/* With the JIT off, every call would hit a probe and none would be an exit. One that is yet to
 * start may still turn its JIT on. */
int ruby_expect_jit(struct instance *instance, struct error *err)
{
	if (asks_for_jit(instance->vm.target) || ruby_jit_is_on(instance))
		return 0;
	if (instance->proc && instance->vm.module->mapped)
		return fail_hint(err, -ENOTSUP, JIT_CURE,
				 "%s has no side exits, because its JIT is off",
				 vm_title(&instance->vm).text);
	instance_silence(instance, "Ruby's JIT is off, so it has no side exits: " JIT_CURE);
	return 0;
}

static const char *const types[RUBY_TYPES] = {
	[RUBY_INTEGER] = "Integer",	  [RUBY_FLOAT] = "Float",    [RUBY_SYMBOL] = "Symbol",
	[RUBY_NIL] = "NilClass",	  [RUBY_TRUE] = "TrueClass", [RUBY_FALSE] = "FalseClass",
	[RUBY_ANONYMOUS] = "[anonymous]",
};

/* Each name has a space on either side. */
static const struct {
	uint8_t takes;
	const char *ops;
} takers[] = {
	{ 1,
	  " opt_not opt_nil_p opt_length opt_size opt_empty_p opt_succ opt_aref_with objtostring "
	  "opt_case_dispatch branchif branchunless branchnil expandarray splatarray checktype "
	  "intern throw " },
	{ 2,
	  " opt_plus opt_minus opt_mult opt_div opt_mod opt_eq opt_neq opt_lt opt_le opt_gt opt_ge "
	  "opt_ltlt opt_and opt_or opt_aref opt_aset_with opt_regexpmatch2 concatarray "
	  "concattoarray newrange checkmatch " },
	{ 3, " opt_aset " },
	{ RUBY_TAKES_RECEIVER, " send opt_send_without_block invokesuper opt_new " },
	{ RUBY_TAKES_SELF, " getinstancevariable setinstancevariable definedivar " },
};

static void describe_operands(struct plan *plan)
{
	struct ruby_config *config = plan->config;

	plan->types = types;
	plan->type_count = ARRAY_SIZE(types);
	for (size_t op = 0; op < plan->ops.count; op++) {
		const char *name = plan->ops.items[op].name;
		bool is_variant = !strncmp(name, "trace_", 6) || !strncmp(name, "zjit_", 5);
		char *word = xasprintf(" %s ", is_variant ? strchr(name, '_') + 1 : name);

		for (size_t i = 0; i < ARRAY_SIZE(takers); i++)
			if (strstr(takers[i].ops, word))
				config->takes[op] = takers[i].takes;
		free(word);
	}
}

int ruby_plan_exits(struct plan *plan, const struct vm *vm, const struct request *request,
		    struct error *err)
{
	const struct ruby_config *config = &ruby_build_of(vm)->config;
	int code = ruby_prepare(plan, "ruby", vm, err);

	if (code)
		return code;
	if (!config->yjit_enabled && !config->zjit_entry)
		return fail_hint(err, -ENOTSUP, "use a Ruby that was built with one of them",
				 "%s has no side exits, because it was built without YJIT and ZJIT",
				 vm_title(vm).text);
	if (!ruby_find_exit_sites(plan, vm, request->exact))
		return ruby_lacks(vm, "where compiled code returns", err);
	describe_operands(plan);
	if (request->exact)
		plan->notice = xstrdup("--exact makes an exit cheaper, but also traps each normal "
				       "return from compiled code to the interpreter");
	return 0;
}
