/* Plans `calls` and `trace`: finds the machine code that pushes and pops control frames.
 *
 *	new = ec->cfp - 1;	or + 1, to pop
 *	...			the frame is filled in, with a constant for its kind
 *	ec->cfp = new;
 *
 * The compiler has copied that into dozens of functions. Each of them, or a caller, holds one of
 * those constants, which a search of the bytes finds without any symbol. */
#include <errno.h>

#include "arch/eval.h"
#include "arch/flow.h"
#include "arch/uprobe.h"
#include "elf/functions.h"
#include "vm/ruby/ruby.h"

#define MAX_TEXT_BYTES (256 << 20)
#define MAX_FUNCTION_BYTES (256 << 10)
#define MAX_HELPER_BYTES 512 /* vm_push_frame() or rb_vm_pop_frame(), if not inlined */
#define MAX_STEPS 128	     /* from the addition to the store */
#define MAX_SITES 256
#define FRAME_FLAGS 0xfff /* the bits that come with a kind */

struct store {
	uint64_t address;
	union ruby_frame_site site;
};

struct finder {
	const struct ruby_build *ruby;
	struct binary *bin;
	address_list functions;
	VEC(struct store) stores; /* of the function in hand */
	struct plan *plan;
};

static void find_functions(struct finder *finder)
{
	const struct ruby_layout *layout = &finder->ruby->config.layout;
	const uint32_t kinds[] = { layout->magic.method, layout->magic.block, layout->magic.cfunc,
				   layout->magic.dummy };
	address_list uses = { 0 };
	struct extent text;
	char *bytes;

	ruby_add_function(&finder->functions, finder->bin, ruby_handler_of(finder->ruby, "leave"));
	if (!binary_section(finder->bin, ".text", &text) || text.size > MAX_TEXT_BYTES)
		return;
	bytes = xcalloc(text.size + sizeof(uint32_t), 1);
	if (!binary_read(finder->bin, text.address, bytes, text.size))
		for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
			arch_scan_constant(bytes, text, kinds[i], FRAME_FLAGS, &uses);
	vec_each(use, &uses)
		ruby_add_function(&finder->functions, finder->bin, *use);
	vec_free(&uses);
	free(bytes);
}

static bool is_own_register(int reg)
{
	return reg != NO_REGISTER && reg != convention.stack;
}

static int summed_register(const struct insn *insn)
{
	return insn->base_step && insn->from.kind == OPERAND_MEMORY ? insn->from.reg : insn->to.reg;
}

/* The constant that an instruction adds to that register, or 0. */
static int64_t added(const struct insn *insn)
{
	if (insn->base_step)
		return is_own_register(summed_register(insn)) ? insn->base_step : 0;
	if (insn->to.kind != OPERAND_REGISTER || !is_own_register(insn->to.reg) ||
	    insn->to.size != sizeof(uint64_t))
		return 0;
	if (insn->kind == INSN_ADDRESS)
		return is_own_register(insn->from.reg) && insn->from.index == NO_REGISTER
			       ? insn->from.value
			       : 0;
	if (insn->with.kind != OPERAND_NUMBER)
		return 0;
	return insn->kind == INSN_ADD	     ? insn->with.value
	       : insn->kind == INSN_SUBTRACT ? -insn->with.value
					     : 0;
}

static bool may_set_cfp(const struct finder *finder, const struct insn *insn)
{
	return insn->kind == INSN_MOVE && insn->from.kind == OPERAND_REGISTER &&
	       insn->to.kind == OPERAND_MEMORY && insn->to.size == sizeof(uint64_t) &&
	       is_own_register(insn->to.reg) && insn->to.index == NO_REGISTER &&
	       insn->to.value == finder->ruby->config.layout.ec.cfp;
}

/* Follows the sum that the instruction at `address` makes. Before a pop the VM may make one call,
 * to handle interrupts; a push has none. */
static void find_stores(struct finder *finder, uint64_t address, bool pushes)
{
	struct eval *eval = eval_open(finder->bin, address, EVAL_EACH_ONCE, MAX_STEPS);
	const struct insn *insn = eval_next(eval);
	int reg = insn ? summed_register(insn) : NO_REGISTER;
	const struct value *sum = NULL;

	while ((insn = eval_next(eval))) {
		bool is_store;

		sum = sum ?: eval_register(eval, reg);
		is_store = may_set_cfp(finder, insn) && value_equal(eval_outcome(eval), sum);
		if (is_store)
			vec_push(&finder->stores, (struct store){ insn->address,
								  { .ec = insn->to.reg,
								    .cfp = insn->from.reg,
								    .pushes = pushes } });
		if (is_store || (insn->kind == INSN_CALL && (pushes || eval_calls(eval))) ||
		    (pushes && eval_holder(eval, sum) == NO_REGISTER))
			eval_end_path(eval);
	}
	eval_close(eval);
}

/* Moves a probe on from its store while only that leads there: to an instruction that the kernel
 * emulates, and in any case past other stores, which may still be filling in the frame. */
static void settle(const struct finder *finder, const struct flow *flow, struct store *store)
{
	const struct flow_step *step = flow_at(flow, store->address);
	bool is_behind = false;

	while (step && insn_is_straight(&step->insn) &&
	       !(step->insn.written & REGISTER_BIT(store->site.ec))) {
		enum uprobe_effect effect;

		step = flow_at(flow, insn_end(&step->insn));
		if (!step || step->is_join || may_set_cfp(finder, &step->insn))
			return;
		effect = uprobe_effect(finder->bin, step->insn.address);
		if (effect == UPROBE_EMULATED || (effect == UPROBE_STEPPED && is_behind)) {
			store->address = step->insn.address;
			store->site.stored = true;
			is_behind = false;
		}
		is_behind |= store->site.pushes && step->insn.to.kind == OPERAND_MEMORY;
	}
}

static void add_site(struct plan *plan, const struct store *store)
{
	vec_each(site, &plan->sites)
		if (site->address == store->address)
			return;
	vec_push(&plan->sites, (struct site){ .program = "ruby_frame",
					      .address = store->address,
					      .value = store->site.value });
}

/* If the flow cannot be read, the probes stay on the stores. */
static void place_probes(struct finder *finder, struct extent function)
{
	const struct ruby_build *ruby = finder->ruby;
	struct extent table = { ruby->dispatch_table, ruby->op_count * sizeof(uint64_t) };
	struct flow flow;

	if (extent_holds(function, ruby_handler_of(ruby, "leave")))
		flow_read(&flow, finder->bin, ruby->handlers, ruby->op_count, table);
	else
		flow_read(&flow, finder->bin, &function.address, 1, table);
	vec_each(store, &finder->stores) {
		settle(finder, &flow, store);
		add_site(finder->plan, store);
	}
	flow_free(&flow);
	vec_free(&finder->stores);
}

static void scan(struct finder *finder, struct extent function, bool with_helpers)
{
	int64_t size = finder->ruby->config.layout.frame.size;
	struct decoder *decoder = decoder_open(finder->bin);
	const struct insn *insn;

	for (uint64_t at = function.address;
	     extent_holds(function, at) && (insn = decode(decoder, at)); at = insn_end(insn)) {
		if (added(insn) == size || added(insn) == -size)
			find_stores(finder, at, added(insn) < 0);
		if (with_helpers && insn->target && !extent_holds(function, insn->target) &&
		    function_around(finder->bin, insn->target).size <= MAX_HELPER_BYTES)
			ruby_add_function(&finder->functions, finder->bin, insn->target);
	}
	decoder_close(decoder);
	if (finder->stores.count)
		place_probes(finder, function);
}

static bool has_both_kinds(const struct plan *plan)
{
	size_t pushes = 0;

	vec_each(site, &plan->sites)
		pushes += (union ruby_frame_site){ site->value }.pushes;
	return pushes && pushes < plan->sites.count && plan->sites.count <= MAX_SITES;
}

int ruby_plan_calls(struct plan *plan, const struct vm *vm, const struct request *request,
		    struct error *err)
{
	struct finder finder = { ruby_build_of(vm), vm->module->binary, .plan = plan };
	int code = ruby_prepare(plan, "ruby_calls", vm, err);
	size_t with_kinds;

	if (code)
		return code;
	if (request->trace_ops)
		return fail_hint(err, -ENOTSUP, "leave out --ops, or use `vmscope ops --exact`",
				 "the probes on the calls of %s give no opcodes to trace",
				 vm_title(vm).text);
	find_functions(&finder);
	with_kinds = finder.functions.count;
	for (size_t i = 0; i < finder.functions.count; i++) {
		struct extent function = function_around(finder.bin, finder.functions.items[i]);

		if (function.size <= MAX_FUNCTION_BYTES)
			scan(&finder, function, i < with_kinds);
	}
	vec_free(&finder.functions);
	return has_both_kinds(plan) ? 0 : ruby_lacks(vm, "where frames are pushed and popped", err);
}
