/* Places the probes for `calls`: where a frame starts, where it is left, and where greenlet is
 * about to switch to other frames. */
#include <errno.h>
#include <fnmatch.h>

#include "arch/flow.h"
#include "vm/cpython/cpython.h"

#define PROGRAM "on_frame"

/* RETURN_GENERATOR is not here: it leaves a frame that has run no RESUME. */
static const struct {
	const char *pattern;
	enum cpython_site role;
	bool with_frame_objects; /* also up to 3.10 */
} roles[] = {
	{ "*RESUME*", CPYTHON_SITE_RESUME, false },
	{ "*RETURN_VALUE", CPYTHON_SITE_RETURN, true },
	{ "*RETURN_CONST", CPYTHON_SITE_RETURN, false },
	{ "*YIELD_VALUE", CPYTHON_SITE_RETURN, false },
	{ "RERAISE", CPYTHON_SITE_RERAISE, false },
};

struct placer {
	struct plan *plan;
	const struct vm *vm;
	const struct cpython_layout *at;
	struct flow flow;
};

/* False if there is no address. */
static bool add_site(struct placer *p, uint64_t address, enum cpython_site role)
{
	vec_each(known, &p->plan->sites)
		if (known->address == address)
			return true;
	if (address)
		vec_push(&p->plan->sites, (struct site){ PROGRAM, address, .value = role });
	return address;
}

/* Whether the straight code from `at` up to `end` stores the thread's count of remaining calls. */
static bool lowers_depth(const struct placer *p, uint64_t at, uint64_t end)
{
	for (const struct flow_step *step; at < end && (step = flow_at(&p->flow, at));
	     at = insn_end(&step->insn)) {
		const struct operand *to = &step->insn.to;

		if (to->kind == OPERAND_MEMORY && to->size == sizeof(int32_t) &&
		    to->value == p->at->state.recursion && to->reg != convention.stack)
			return true;
	}
	return false;
}

static void add_handler(struct placer *p, uint64_t handler, enum cpython_site role)
{
	/* RERAISE soon moves the frame back to the instruction that first raised. */
	uint64_t address = role == CPYTHON_SITE_RERAISE
				   ? handler
				   : flow_cheapest_probe(&p->flow, p->vm->module->binary, handler);

	if (role == CPYTHON_SITE_RETURN && !p->at->frame.lasti_bytes &&
	    lowers_depth(p, handler, address))
		role = CPYTHON_SITE_LATE_RETURN;
	add_site(p, address, role);
}

/* A return is single-stepped. The branch that leads to it, as a rule the stack protector's, is
 * not; and a hit that goes the other way does no harm, since it leaves no frame that still runs. */
static uint64_t cheapest_exit(const struct flow *flow, const struct flow_step *exit)
{
	for (const struct flow_step *step = exit; step > flow->steps.items && !step->is_join;
	     step--) {
		const struct insn *before = &step[-1].insn;

		if (before->kind == INSN_BRANCH)
			return before->address;
		if (!insn_is_straight(before) || before->to.kind == OPERAND_MEMORY)
			break;
	}
	return exit->insn.address;
}

/* Up to 3.10 each frame is one call of the interpreter. At its exits the frame is gone, and with it
 * a greenlet's identity, so RETURN_VALUE and the traceback have probes too. */
static bool add_interpreter_calls(struct placer *p)
{
	bool returns = false;

	vec_each(step, &p->flow.steps)
		if (step->insn.kind == INSN_RETURN)
			returns |= add_site(p, cheapest_exit(&p->flow, step),
					    CPYTHON_SITE_LATE_RETURN);
	add_site(p, cpython_find_unwinder(p->vm), CPYTHON_SITE_SWITCH);
	add_site(p, cpython_symbol(p->vm, "PyThreadState_Get"), CPYTHON_SITE_SWITCH);
	return returns && add_site(p, cpython_find_eval(p->vm), CPYTHON_SITE_EVAL);
}

static bool add_sites(struct placer *p, const struct cpython_opcodes *opcodes,
		      const uint64_t *handlers)
{
	bool has_frame_objects = p->at->frame.lasti_bytes;

	for (int i = 0; i < CPYTHON_OPCODES; i++)
		for (size_t row = 0; row < ARRAY_SIZE(roles); row++)
			if ((roles[row].with_frame_objects || !has_frame_objects) &&
			    !fnmatch(roles[row].pattern, opcodes->by_number[i].name, 0))
				add_handler(p, handlers[i], roles[row].role);
	if (has_frame_objects)
		return add_interpreter_calls(p);
	add_site(p, cpython_symbol(p->vm, "PyThreadState_GetFrame"), CPYTHON_SITE_SWITCH);
	return add_site(p, cpython_find_unwinder(p->vm), CPYTHON_SITE_TRACEBACK);
}

int cpython_place_call_probes(struct plan *plan, const struct vm *vm,
			      const struct cpython_opcodes *opcodes, struct error *err)
{
	struct placer p = { .plan = plan, .vm = vm, .at = &cpython_of(vm)->at };
	struct dispatch_table table = cpython_dispatch_table(vm);
	uint64_t handlers[CPYTHON_OPCODES];
	int code = dispatch_read(vm, &table, handlers, err);

	if (code)
		return code;
	if (!flow_read(&p.flow, vm->module->binary, handlers, table.count,
		       (struct extent){ table.address, sizeof(handlers) }) ||
	    !add_sites(&p, opcodes, handlers))
		code = fail_hint(err, -ENOEXEC, "`vmscope stacks` needs no probes",
				 "%s: cannot find where %s starts and leaves frames",
				 vm_title(vm).text, module_name(vm->module));
	flow_free(&p.flow);
	return code;
}
