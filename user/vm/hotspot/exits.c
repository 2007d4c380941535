#include "vm/hotspot/exits.h"

#include <errno.h>
#include <string.h>

#include "arch/eval.h"
#include "arch/references.h"
#include "elf/constants.h"
#include "elf/functions.h"
#include "vm/deopt.h"
#include "vm/hotspot/layout.h"
#include "vm/hotspot/opcodes.h"

#define MAX_CALLER_STEPS 128
#define MAX_REASON_STRINGS 16

/* By enum hotspot_site. */
static const struct {
	const char *symbol;
	int mode_argument;
} entries[] = {
	{ "_ZN14Deoptimization13uncommon_trapEP10JavaThreadii", 2 },
	{ "_ZN14Deoptimization17fetch_unroll_infoEP10JavaThreadi", 1 },
};

/* Both call fetch_unroll_info_helper(thread, mode), which logs this, or calls what does. */
#define HELPER_STRING "DEOPT PACKING pc=0x%016lx sp=0x%016lx"

/* Whether the function around a call hands it one of its own arguments as the second. */
static bool passes_on(struct binary *bin, uint64_t call, int argument)
{
	struct eval *eval = eval_open(bin, function_around(bin, call).address, EVAL_EACH_ONCE,
				      MAX_CALLER_STEPS);
	const struct insn *insn;
	bool passes;

	while ((insn = eval_next(eval)) && insn->address != call)
		continue;
	passes = insn && value_is_start(eval_register(eval, convention.arguments[1]),
					convention.arguments[argument]);
	eval_close(eval);
	return passes;
}

static void find_callers(struct binary *bin, uint64_t helper, uint64_t *sites)
{
	address_list calls = { 0 };

	deopt_nearby_calls(bin, helper, &calls);
	vec_each(call, &calls)
		for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
			if (passes_on(bin, *call, entries[i].mode_argument))
				sites[i] = function_around(bin, *call).address;
	vec_free(&calls);
}

static void find_stripped(struct binary *bin, uint64_t *sites)
{
	uint64_t logger = function_with_string(bin, HELPER_STRING).address;
	address_list calls = { 0 };

	find_callers(bin, logger, sites);
	if (!sites[HOTSPOT_TRAP] || !sites[HOTSPOT_LAZY])
		deopt_nearby_calls(bin, logger, &calls);
	if (calls.count == 1) {
		sites[HOTSPOT_TRAP] = sites[HOTSPOT_LAZY] = 0;
		find_callers(bin, function_around(bin, calls.items[0]).address, sites);
	}
	vec_free(&calls);
}

static int add_sites(struct plan *plan, const struct vm *vm, struct error *err)
{
	uint64_t sites[ARRAY_SIZE(entries)] = { 0 };
	struct symbol symbol;

	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		if (binary_symbol(vm->module->binary, entries[i].symbol, &symbol))
			sites[i] = symbol.address;
	if (!sites[HOTSPOT_TRAP] || !sites[HOTSPOT_LAZY])
		find_stripped(vm->module->binary, sites);
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		if (!sites[i])
			return deopt_refuse_unfound(vm, "the deoptimiser", err);
		vec_push(&plan->sites, (struct site){ "on_deopt", sites[i], 0, i });
	}
	return 0;
}

/* Only a build with JVMCI publishes the reasons' names. Theirs is the array that starts so. */
static uint64_t find_reason_names(struct binary *bin)
{
	size_t count;
	const struct relocation *all = binary_relocations(bin, &count);
	char first[sizeof("none")];

	for (uint64_t second = 0, tries = 0;
	     tries < MAX_REASON_STRINGS &&
	     (second = constants_next_string(bin, "null_check", second));
	     tries++)
		for (size_t i = 1; i < count; i++)
			if (all[i].value == second &&
			    all[i - 1].address + sizeof(uint64_t) == all[i].address &&
			    !binary_read(bin, all[i - 1].value, first, sizeof(first)) &&
			    !memcmp(first, "none", sizeof(first)))
				return all[i - 1].address;
	return 0;
}

int hotspot_add_exits(struct plan *plan, const struct vm *vm, struct error *err)
{
	const struct hotspot_facts *facts = vm->build->facts;
	struct hotspot_config *config = plan->config;

	hotspot_name_opcodes(plan);
	deopt_read_reasons(plan, vm->module->binary,
			   facts->reason_names ?: find_reason_names(vm->module->binary),
			   facts->reason_count);
	if (plan->reasons.count != facts->reason_count)
		return fail(err, -ENOEXEC, "the table of deoptimisation reasons in %s is damaged",
			    vm->module->path);
	config->lazy_reason = deopt_add_reason(plan, LAZY_REASON);
	plan->native = true;
	return add_sites(plan, vm, err);
}
