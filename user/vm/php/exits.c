/* The trace exits of PHP's tracing JIT. All that have no side trace yet pass through
 * zend_jit_trace_exit(), which can log them. The probe is on the branch that decides whether it
 * does: so it counts just what PHP would log, and needs none of the JIT's structures, which are in
 * no installed header and change between patch releases. */
#include <errno.h>

#include "arch/flow.h"
#include "arch/references.h"
#include "elf/functions.h"
#include "vm/php/php.h"

#define LOG_FORMAT "     TRACE %d exit %d %s%s%s() %s:%d\n"
#define MAX_LOG_STEPS 96 /* from the decision to the use of the format */
#define MAX_LOG_PATHS 4096
#define CURE "start PHP with -d opcache.enable_cli=1 -d opcache.jit=tracing"
#define BUFFER_CURE " (before 8.4, also -d opcache.jit_buffer_size=64M)"
#define SO_NO_EXITS ", so there are no trace exits; " CURE

struct search {
	struct flow flow;
	address_list uses; /* of the format */
	unsigned paths;
};

/* Whether every path from `address` comes to a use of the format, with no call on the way. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by `steps`
static bool must_log(struct search *search, uint64_t address, unsigned steps)
{
	const struct flow_step *step;

	for (; steps && (step = flow_at(&search->flow, address)); steps--) {
		const struct insn *insn = &step->insn;

		vec_each(use, &search->uses)
			if (*use == address)
				return true;
		if (insn->kind == INSN_CALL || insn->kind == INSN_RETURN || insn->kind == INSN_TRAP)
			return false;
		if (insn->kind == INSN_BRANCH &&
		    (search->paths++ > MAX_LOG_PATHS || !must_log(search, insn->target, steps - 1)))
			return false;
		address = insn->kind == INSN_JUMP ? insn->target : insn_end(insn);
	}
	return false;
}

static bool decides_on_log(struct search *search, const struct insn *insn)
{
	search->paths = 0;
	return insn->kind == INSN_BRANCH && must_log(search, insn->target, MAX_LOG_STEPS) !=
						    must_log(search, insn_end(insn), MAX_LOG_STEPS);
}

/* The flow takes in what the function jumps to, and so its main part if the log is in a cold one.
 */
static bool add_sites(struct plan *plan, struct binary *bin)
{
	struct search search = { 0 };
	bool decided = false;

	references_to_string(bin, LOG_FORMAT, &search.uses);
	if (search.uses.count && flow_read(&search.flow, bin, search.uses.items, search.uses.count,
					   (struct extent){ 0 }))
		vec_each(step, &search.flow.steps) {
			const struct insn *insn = &step->insn;
			bool decides = decides_on_log(&search, insn);

			if (decides || insn->kind == INSN_RETURN)
				vec_push(&plan->sites, (struct site){ decides ? "on_trace_exit"
									      : "on_exit_handled",
								      .address = insn->address });
			decided |= decides;
		}
	flow_free(&search.flow);
	vec_free(&search.uses);
	return decided;
}

int php_plan_exits(struct plan *plan, const struct vm *vm, const struct request *request,
		   struct error *err)
{
	struct module *jit = php_jit_module(vm->target);

	(void)request;
	if (!jit)
		return fail_hint(err, -ENOTSUP,
				 "load a build of OPcache that has the JIT, with "
				 "-d zend_extension=opcache, and " CURE BUFFER_CURE,
				 "%s has no JIT", vm_title(vm).text);
	php_plan(plan, vm, "php")->sites_elsewhere = jit != vm->module;
	if (!add_sites(plan, jit->binary))
		return fail(err, -ENOTSUP, "%s: cannot find the handler of trace exits in %s",
			    vm_title(vm).text, module_name(jit));
	vec_push(&plan->runs, (struct site_run){ jit, 0 });
	plan_warn(plan, "Hot exits get compiled and stop being counted: after "
			"opcache.jit_hot_side_exit hits (8 by default) PHP gives an exit its own "
			"trace. Counts show where traces are left, not how often.");
	return 0;
}

void php_attach_exits(struct instance *instance)
{
	const struct target *target = instance->vm.target;
	struct php_state *state = instance->state;

	state->jit_settings = php_jit_settings(php_jit_module(target)->binary);
	/* A short script may be over before its settings can be read. */
	if (target->argv && !target_has_argument(target, "opcache.jit=") &&
	    !target_has_argument(target, "-dopcache.jit="))
		instance_silence(instance,
				 "PHP's JIT is off unless php.ini turns it on; " CURE BUFFER_CURE);
	php_poll_exits(instance);
}

void php_poll_exits(struct instance *instance)
{
	const struct php_state *state = instance->state;
	enum php_jit mode = php_jit_mode(instance, state->jit_settings);

	if (mode == PHP_JIT_OFF)
		instance_silence(instance, "PHP's JIT is off" SO_NO_EXITS BUFFER_CURE);
	else if (mode == PHP_JIT_FUNCTIONS)
		instance_silence(instance,
				 "PHP's JIT compiles whole functions, not traces" SO_NO_EXITS);
	else if (mode == PHP_JIT_TRACES)
		instance_silence(instance, NULL);
}
