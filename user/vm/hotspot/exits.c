#include "vm/hotspot/exits.h"

#include <errno.h>
#include <string.h>

#include "arch/eval.h"
#include "arch/references.h"
#include "elf/constants.h"
#include "elf/functions.h"
#include "vm/deopt.h"
#include "vm/hotspot/layout.h"

#define MAX_CALLER_STEPS 128
#define MAX_REASON_STRINGS 16

/* By number: those of the JVM's specification, and then those that HotSpot's interpreter rewrites
 * them to in place, under the name that javap prints. */
static const char opcodes[] =
	"nop aconst_null iconst_m1 iconst_0 iconst_1 iconst_2 iconst_3 iconst_4 iconst_5 "
	"lconst_0 lconst_1 fconst_0 fconst_1 fconst_2 dconst_0 dconst_1 bipush sipush ldc ldc_w "
	"ldc2_w iload lload fload dload aload iload_0 iload_1 iload_2 iload_3 lload_0 lload_1 "
	"lload_2 lload_3 fload_0 fload_1 fload_2 fload_3 dload_0 dload_1 dload_2 dload_3 "
	"aload_0 aload_1 aload_2 aload_3 iaload laload faload daload aaload baload caload "
	"saload istore lstore fstore dstore astore istore_0 istore_1 istore_2 istore_3 lstore_0 "
	"lstore_1 lstore_2 lstore_3 fstore_0 fstore_1 fstore_2 fstore_3 dstore_0 dstore_1 "
	"dstore_2 dstore_3 astore_0 astore_1 astore_2 astore_3 iastore lastore fastore dastore "
	"aastore bastore castore sastore pop pop2 dup dup_x1 dup_x2 dup2 dup2_x1 dup2_x2 swap "
	"iadd ladd fadd dadd isub lsub fsub dsub imul lmul fmul dmul idiv ldiv fdiv ddiv irem "
	"lrem frem drem ineg lneg fneg dneg ishl lshl ishr lshr iushr lushr iand land ior lor "
	"ixor lxor iinc i2l i2f i2d l2i l2f l2d f2i f2l f2d d2i d2l d2f i2b i2c i2s lcmp fcmpl "
	"fcmpg dcmpl dcmpg ifeq ifne iflt ifge ifgt ifle if_icmpeq if_icmpne if_icmplt "
	"if_icmpge if_icmpgt if_icmple if_acmpeq if_acmpne goto jsr ret tableswitch "
	"lookupswitch ireturn lreturn freturn dreturn areturn return getstatic putstatic "
	"getfield putfield invokevirtual invokespecial invokestatic invokeinterface "
	"invokedynamic new newarray anewarray arraylength athrow checkcast instanceof "
	"monitorenter monitorexit wide multianewarray ifnull ifnonnull goto_w jsr_w breakpoint "
	"getfield getfield getfield getfield getfield getfield getfield getfield putfield "
	"putfield putfield putfield putfield putfield putfield putfield putfield aload_0 "
	"aload_0 aload_0 aload_0 iload iload iload invokevirtual lookupswitch lookupswitch ldc "
	"ldc_w return invokevirtual getfield putfield aload_0 iload ";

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

	for (const char *name = opcodes; *name; name = strchr(name, ' ') + 1)
		vec_push(&plan->ops,
			 (struct op_name){
				 .name = xasprintf("%.*s", (int)strcspn(name, " "), name) });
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
