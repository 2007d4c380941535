/* The trace exits of PHP's tracing JIT: all that have no side trace yet pass through one function.
 */
#include <errno.h>
#include <string.h>

#include "vm/php/php.h"

#define JIT_VERSION "8.5."
#define TRIGGER_HOT_TRACE 5
#define CURE "start PHP with -d opcache.enable_cli=1 -d opcache.jit=tracing"
#define SO_NO_EXITS ", so there are no trace exits; " CURE

static const struct php_jit_layout jit_layout = {
	.trace_number = 528,
	.interrupt = 574,
	.globals_size = 848,
	.recording = 168,
	.trace_size = 104,
	.trace_exits = 72,
	.exit_size = 48,
	.exit_flags = 16,
};

/* The start of jit_globals. */
struct jit_switches {
	uint8_t enabled, on, trigger;
};

static void watch_switches(struct plan *plan, const struct process *proc)
{
	const struct php_config *config = plan->config;
	struct jit_switches jit;

	if (!php_has_started(plan, proc) ||
	    process_read(proc, plan->vm.module->bias + config->jit_globals, &jit, sizeof(jit)))
		return;
	if (!jit.enabled || !jit.on)
		plan_silence(plan, "PHP's JIT is off" SO_NO_EXITS);
	else if (jit.trigger != TRIGGER_HOT_TRACE)
		plan_silence(plan, "PHP's JIT compiles whole functions, not traces" SO_NO_EXITS);
	else
		plan_silence(plan, NULL);
}

int php_plan_exits(struct plan *plan, const struct request *request, struct error *err)
{
	const struct vm *vm = &plan->vm;
	struct binary *bin = vm->module->binary;
	struct symbol handler, traces, globals;
	struct php_config *config;
	int code;

	(void)request;
	if (strncmp(vm->version, JIT_VERSION, strlen(JIT_VERSION)) != 0)
		return fail_hint(err, -ENOTSUP, "run it on PHP 8.5; `vmscope stacks` needs no JIT",
				 "%s is php %s; vmscope knows the JIT of 8.5 only",
				 vm->target->label, vm->version);
	code = php_plan(plan, err);
	if (code)
		return code;
	if (!binary_symbol(bin, "zend_jit_trace_exit", &handler) ||
	    !binary_symbol(bin, "zend_jit_traces", &traces) ||
	    !binary_symbol(bin, "jit_globals", &globals))
		return fail_hint(err, -ENOTSUP, "use a build with the JIT that is not stripped",
				 "%s has no symbols for its JIT", vm_title(vm).text);
	if (globals.size != jit_layout.globals_size)
		return fail(err, -ENOTSUP, "%s has a JIT whose layouts vmscope does not know",
			    vm_title(vm).text);
	config = plan->config;
	config->jit = jit_layout;
	config->jit_traces = traces.address;
	config->jit_globals = globals.address;
	vec_push(&plan->sites, (struct site){ "on_trace_exit", .address = handler.address });
	plan->watch = watch_switches;
	if (vm->target->process && vm->module->mapped)
		watch_switches(plan, vm->target->process);
	/* A short script may be over before its settings can be read. */
	if (vm->target->argv && !target_has_argument(vm->target, "opcache.jit=") &&
	    !target_has_argument(vm->target, "-dopcache.jit="))
		plan_silence(plan, "PHP's JIT is off unless php.ini turns it on; " CURE);
	plan_warn(plan, "Hot exits get compiled and stop being counted: after "
			"opcache.jit_hot_side_exit hits (8 by default) PHP gives an exit its own "
			"trace. Counts show where traces are left, not how often.");
	return 0;
}
