/* Finds CPython's opcode handlers, and the places in them where a frame starts or is left. */
#include <errno.h>
#include <fnmatch.h>

#include "arch/flow.h"
#include "elf/x86.h"
#include "vm/cpython/cpython.h"

#define UNWINDER "PyTraceBack_Here"
#define PROGRAM "on_frame"

/* RETURN_GENERATOR is not here: it leaves a frame that has run no RESUME. */
static const struct {
	const char *pattern;
	enum cpython_site role;
} roles[] = {
	{ "*RESUME*", CPYTHON_SITE_RESUME },	  { "*RETURN_VALUE", CPYTHON_SITE_RETURN },
	{ "*RETURN_CONST", CPYTHON_SITE_RETURN }, { "*YIELD_VALUE", CPYTHON_SITE_RETURN },
	{ "RERAISE", CPYTHON_SITE_RERAISE },
};

struct dispatch_table cpython_dispatch_table(const struct vm *vm)
{
	struct symbol eval = { 0 };

	binary_export(vm->module->binary, CPYTHON_EVAL, &eval);
	return (struct dispatch_table){ .count = CPYTHON_OPCODES, .function = eval.address };
}

/* Whether the straight code from `at` up to `end` stores the thread's count of remaining calls. */
static bool lowers_depth(const struct plan *plan, uint64_t at, uint64_t end)
{
	const struct cpython_config *config = plan->config;
	struct x86_decoder *decoder = x86_open(plan->vm.module->binary);
	const cs_insn *insn;
	bool stores = false;

	for (; at < end && (insn = x86_decode(decoder, at)); at += insn->size) {
		const cs_x86_op *to = &insn->detail->x86.operands[0];

		stores |= to->type == X86_OP_MEM && to->size == sizeof(int32_t) &&
			  to->mem.disp == config->at.recursion && to->mem.base != X86_REG_RSP &&
			  insn->id != X86_INS_CMP && insn->id != X86_INS_TEST;
	}
	x86_close(decoder);
	return stores;
}

static void add_site(struct plan *plan, const struct flow *flow, uint64_t handler,
		     enum cpython_site role)
{
	struct site site = { PROGRAM, handler, .value = role };

	/* RERAISE soon moves the frame back to the instruction that first raised. */
	if (role != CPYTHON_SITE_RERAISE)
		site.address = flow_cheapest_probe(flow, plan->vm.module->binary, handler);
	if (role == CPYTHON_SITE_RETURN && lowers_depth(plan, handler, site.address))
		site.value = CPYTHON_SITE_LATE_RETURN;
	vec_each(known, &plan->sites)
		if (known->address == site.address)
			return;
	vec_push(&plan->sites, site);
}

int cpython_place_call_probes(struct plan *plan, const struct cpython_opcodes *opcodes,
			      struct error *err)
{
	const struct vm *vm = &plan->vm;
	struct dispatch_table table = cpython_dispatch_table(vm);
	uint64_t handlers[CPYTHON_OPCODES];
	struct symbol unwinder, saver;
	struct flow flow;
	int code = dispatch_read(vm, &table, handlers, err);

	if (code)
		return code;
	if (!binary_export(vm->module->binary, UNWINDER, &unwinder) ||
	    !flow_read(&flow, vm->module->binary, handlers, table.count,
		       (struct extent){ table.address, sizeof(handlers) }))
		return fail_hint(err, -ENOEXEC, "`vmscope stacks` needs no probes",
				 "%s: cannot find where %s starts and leaves frames",
				 vm_title(vm).text, module_name(vm->module));
	for (int i = 0; i < CPYTHON_OPCODES; i++)
		for (size_t row = 0; row < ARRAY_SIZE(roles); row++)
			if (!fnmatch(roles[row].pattern, opcodes->by_number[i].name, 0))
				add_site(plan, &flow, handlers[i], roles[row].role);
	flow_free(&flow);
	vec_push(&plan->sites,
		 (struct site){ PROGRAM, unwinder.address, .value = CPYTHON_SITE_TRACEBACK });
	if (binary_export(vm->module->binary, "PyThreadState_GetFrame", &saver))
		vec_push(&plan->sites,
			 (struct site){ PROGRAM, saver.address, .value = CPYTHON_SITE_SWITCH });
	return 0;
}
