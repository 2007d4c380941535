#include "vm/dispatch/dispatch.h"

#include <errno.h>

#include "arch/flow.h"
#include "arch/uprobe.h"
#include "bpf/vm/dispatch/abi.h"

/* One piece of code that the table leads to, from one slot or several. */
struct handler {
	uint64_t address;
	uint16_t label;
};

struct planner {
	struct plan *plan;
	const struct module *module;
	struct dispatch_config *config;
	struct flow flow;
	VEC(struct handler) handlers;
	struct dispatch_site overflow; /* stands in for every site past the limit */
};

static struct handler *handler_at(const struct planner *planner, uint64_t address)
{
	vec_each(handler, &planner->handlers)
		if (handler->address == address)
			return handler;
	return NULL;
}

/* Opcodes that share their code cannot be told apart, so they share a row: "A|B". */
static void share_label(struct plan *plan, struct handler *handler, size_t slot)
{
	struct op_name known = plan->ops.items[handler->label - 1], added = plan->ops.items[slot];

	vec_push(&plan->ops, (struct op_name){ xasprintf("%s|%s", known.name, added.name),
					       known.tier == added.tier ? known.tier : NULL });
	handler->label = LABEL(plan->ops.count - 1);
}

static void label_handlers(struct planner *planner, const uint64_t *addresses, size_t count)
{
	struct plan *plan = planner->plan;

	while (plan->ops.count < count)
		vec_push(&plan->ops, (struct op_name){ 0 });
	for (size_t slot = 0; slot < count; slot++) {
		struct handler *known = handler_at(planner, addresses[slot]);

		if (!plan->ops.items[slot].name)
			plan->ops.items[slot].name = xstrdup("?");
		else if (known)
			share_label(plan, known, slot);
		else
			vec_push(&planner->handlers,
				 (struct handler){ addresses[slot], LABEL(slot) });
	}
}

static struct dispatch_site *site_at(struct planner *planner, uint64_t address)
{
	struct plan *plan = planner->plan;
	size_t index = 0;

	while (index < plan->sites.count && plan->sites.items[index].address != address)
		index++;
	if (index == DISPATCH_SITES)
		return &planner->overflow;
	if (index == plan->sites.count)
		vec_push(&plan->sites, (struct site){ "on_handler", address, .value = index });
	return &planner->config->sites[index];
}

/* The label of the handler that starts at `address`, or after the padding there; else 0. */
static uint16_t label_reached(const struct planner *planner, uint64_t address)
{
	const struct flow_step *step = flow_at(&planner->flow, address);

	for (; step; step = flow_at(&planner->flow, insn_end(&step->insn))) {
		const struct handler *handler =
			step->is_join ? handler_at(planner, step->insn.address) : NULL;

		if (handler)
			return handler->label;
		if (step->insn.kind != INSN_NOP)
			break;
	}
	return 0;
}

/* Code that runs on into a handler, or jumps there, is no dispatch. A probe on that last
 * instruction tells the handler's own probe to let the hit pass. */
static void watch_way_in(struct planner *planner, const struct insn *insn)
{
	bool jumps = insn->target && insn->kind != INSN_CALL;
	uint16_t onward = 0, taken = jumps ? label_reached(planner, insn->target) : 0;
	struct dispatch_site *site;

	if (insn->kind == INSN_NOP && !handler_at(planner, insn->address))
		return;
	if (insn_runs_on(insn))
		onward = label_reached(planner, insn_end(insn));
	if (!onward && !taken)
		return;
	site = site_at(planner, insn->address);
	site->is_call = insn->kind == INSN_CALL;
	site->condition = insn->condition;
	if (insn->kind == INSN_BRANCH && insn->second.kind) {
		site->tested = insn->with.reg;
		site->tested_bits = insn->second.value;
	}
	site->enters[0] = onward;
	site->enters[1] = jumps ? taken : onward;
}

static int place_probes(struct planner *planner, struct error *err)
{
	struct plan *plan = planner->plan;
	const struct binary *bin = planner->module->binary;
	size_t stepped = 0;

	vec_each(handler, &planner->handlers) {
		uint64_t address = flow_cheapest_probe(&planner->flow, bin, handler->address);

		site_at(planner, address)->counts = handler->label;
		stepped += uprobe_effect(bin, address) != UPROBE_EMULATED;
	}
	vec_each(step, &planner->flow.steps) {
		uint16_t label = step->is_case ? label_reached(planner, step->insn.address) : 0;

		if (label)
			plan_warn(plan,
				  "The count of %s may be too high: a switch in another handler "
				  "can lead into its code.",
				  plan->ops.items[label - 1].name);
		watch_way_in(planner, &step->insn);
	}
	if (plan->sites.count == DISPATCH_SITES)
		return fail(err, -E2BIG, "the interpreter in %s needs %d probes or more",
			    module_name(planner->module), DISPATCH_SITES);
	plan->notice =
		xasprintf("every opcode traps into the kernel (%zu handlers, %zu of them "
			  "single-stepped): while the probes are live, interpreted code runs "
			  "about 100 to 1,000 times slower",
			  planner->handlers.count, stepped);
	return 0;
}

int dispatch_plan(struct plan *plan, const struct vm *vm, const struct request *request,
		  struct dispatch_table *table, struct error *err)
{
	struct planner planner = { .plan = plan, .module = vm->module };
	uint64_t addresses[DISPATCH_MAX_HANDLERS];
	int code;

	if (request->by_function)
		return fail_hint(err, -ENOTSUP,
				 "leave out --by function, or use sampled `ops` or a build with "
				 "vmscope.h",
				 "%s: probes on opcode handlers cannot count by function",
				 vm_title(vm).text);
	code = dispatch_read(vm, table, addresses, err);
	if (code)
		return code;
	if (!flow_read(&planner.flow, vm->module->binary, addresses, table->count,
		       (struct extent){ table->address, table->count * sizeof(uint64_t) }))
		return fail(err, -ENOEXEC, "%s: cannot decode the opcode handlers in %s",
			    vm_title(vm).text, module_name(vm->module));
	planner.config = plan_use(plan, "dispatch", sizeof(*planner.config));
	label_handlers(&planner, addresses, table->count);
	code = place_probes(&planner, err);
	flow_free(&planner.flow);
	vec_free(&planner.handlers);
	return code;
}
