/* Plans `exits` for YJIT and ZJIT, and tells when neither is on. */
#include <errno.h>
#include <string.h>

#include "vm/ruby/ruby.h"

#define JIT_CURE "start Ruby with --yjit or --zjit, or call RubyVM::YJIT.enable"

/* What a JIT calls on each exit, but only if the VM was started with the flag. */
static const struct {
	const char *flag, *function;
} recorders[] = {
	{ "--yjit-trace-exits", "rb_yjit_record_exit_stack" },
	{ "--zjit-trace-exits", "rb_zjit_record_exit_stack" },
};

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

static void watch_jit(struct plan *plan, const struct process *proc)
{
	if (plan->silence && ruby_jit_is_on(&plan->vm, proc))
		plan_silence(plan, NULL);
}

/* With the JIT off, every call would hit a probe and none would be an exit. So a running VM is
 * refused; one that is yet to start may still turn its JIT on. */
static int check_jit(struct plan *plan, struct error *err)
{
	const struct target *target = plan->vm.target;
	bool running = target->process && plan->vm.module->mapped;

	if (asks_for_jit(target) || (running && ruby_jit_is_on(&plan->vm, target->process)))
		return 0;
	if (running)
		return fail_hint(err, -ENOTSUP, JIT_CURE,
				 "%s has no side exits, because its JIT is off",
				 vm_title(&plan->vm).text);
	plan_silence(plan, "Ruby's JIT is off, so it has no side exits: " JIT_CURE);
	plan->watch = watch_jit;
	return 0;
}

static bool add_recorders(struct plan *plan)
{
	struct symbol function;

	for (size_t i = 0; i < ARRAY_SIZE(recorders); i++)
		if (has_option(plan->vm.target, recorders[i].flag) &&
		    binary_export(plan->vm.module->binary, recorders[i].function, &function)) {
			vec_push(&plan->sites, (struct site){ .program = "ruby_recorded_exit",
							      .address = function.address });
			plan_warn(plan, "Only the exits that %s records are counted.",
				  recorders[i].flag);
		}
	return plan->sites.count > 0;
}

int ruby_plan_exits(struct plan *plan, const struct request *request, struct error *err)
{
	const struct ruby_config *config;
	int code = ruby_prepare(plan, err);

	if (code)
		return code;
	config = plan->config;
	if (!config->yjit_enabled && !config->zjit_entry)
		return fail_hint(err, -ENOTSUP, "side exits need Ruby 3.4 or 4.0, built with a JIT",
				 "%s has no JIT whose exits vmscope can read",
				 vm_title(&plan->vm).text);
	if (!ruby_find_context(plan, err) && ruby_find_exit_sites(plan, request->exact)) {
		if (request->exact)
			plan->notice =
				xstrdup("--exact makes an exit cheaper, but also traps each normal "
					"return from compiled code to the interpreter");
		return check_jit(plan, err);
	}
	if (add_recorders(plan))
		return 0;
	return fail_hint(err, -ENOTSUP,
			 "use a build that has its symbol table, or start Ruby with "
			 "--yjit-trace-exits or --zjit-trace-exits",
			 "%s: cannot find where compiled code returns in %s",
			 vm_title(&plan->vm).text, module_name(plan->vm.module));
}
