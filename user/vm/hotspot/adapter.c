/* Java on HotSpot: `exits`, `stacks` and sampled `ops`. */
#include <errno.h>
#include <string.h>

#include "arch/eval.h"
#include "elf/constants.h"
#include "proc/tls.h"
#include "vm/hotspot/exits.h"
#include "vm/hotspot/layout.h"
#include "vm/hotspot/names.h"
#include "vm/hotspot/opcodes.h"
#include "vm/hotspot/unpublished.h"
#include "vm/native/native.h"

#define FIRST_BIASED_RELEASE 20 /* see number_bias */
#define C2_LEVEL 4
#define MAX_ENTRY_STEPS 256

#define JIT_IS_OFF                                                                               \
	"HotSpot's compilers are off, so nothing can be deoptimised; start java without -Xint, " \
	"-XX:-UseCompiler or -XX:TieredStopAtLevel=0"

static const long tested_releases[] = { 11, 17, 21, 25 };

struct state {
	bool checked;
};

static bool detect(struct vm *vm, const struct request *request)
{
	struct symbol symbol;

	(void)request;
	vm->module = target_find_export(vm->target, "gHotSpotVMStructs", &symbol);
	if (!vm->module)
		return false;
	strcpy(vm->name, "java");
	/* Every release, stripped or not, has the line that -Xinternalversion prints. */
	constants_find_version(vm->module->binary, " JRE (", vm->version, sizeof(vm->version));
	return true;
}

static long feature_release(const struct vm *vm)
{
	return strtol(vm->version, NULL, 10);
}

static int inspect(struct build *build, const struct vm *vm, struct error *err)
{
	struct hotspot_facts *facts = build->facts = xcalloc(1, sizeof(*facts));
	const struct process *proc = vm->module->mapped ? vm->target->process : NULL;
	const char *missing = NULL;

	build->verified = false;
	for (size_t i = 0; i < ARRAY_SIZE(tested_releases); i++)
		build->verified |= feature_release(vm) == tested_releases[i];
	if (!proc || hotspot_read_facts(vm->module, proc, facts) ||
	    !hotspot_has_started(vm, proc, &facts->layout))
		missing = hotspot_read_facts(vm->module, NULL, facts);
	if (missing || !feature_release(vm))
		return fail_hint(err, -ENOTSUP, "vmscope knows HotSpot 11 to 25",
				 "%s cannot be read: it does not publish %s", vm_title(vm).text,
				 missing ?: "its version");
	return 0;
}

static struct hotspot_config *use_config(struct plan *plan, const struct vm *vm)
{
	struct hotspot_config *config = plan_use(plan, "hotspot", sizeof(*config));

	config->layout = ((const struct hotspot_facts *)vm->build->facts)->layout;
	config->number_bias = feature_release(vm) >= FIRST_BIASED_RELEASE;
	return config;
}

static int plan_exits(struct plan *plan, const struct vm *vm, const struct request *request,
		      struct error *err)
{
	(void)request;
	use_config(plan, vm);
	return hotspot_add_exits(plan, vm, err);
}

/* JVM_GC() is given no JNIEnv, so the first thing that it does is to ask which thread it is on. */
static int plan_samples(struct plan *plan, const struct vm *vm, const struct request *request,
			struct error *err)
{
	struct hotspot_config *config = use_config(plan, vm);
	uint64_t offset;

	if (request->pairs)
		return fail_hint(err, -ENOTSUP, "leave out --source",
				 "samples cannot tell which opcode follows which");
	if (!eval_first_thread_local(vm->module->binary, "JVM_GC", MAX_ENTRY_STEPS, &offset))
		return fail(err, -ENOTSUP, "%s cannot be sampled: its threads cannot be found",
			    vm_title(vm).text);
	hotspot_find_unpublished(vm, config);
	hotspot_name_opcodes(plan);
	config->compiled_op = plan->ops.count;
	vec_push(&plan->ops, (struct op_name){ .name = xstrdup("[jit code]") });
	plan->sampler = request->command == COMMAND_OPS ? "sample_op" : "sample_stack";
	plan->measures = MEASURE_ALL;
	plan->interpreter.shares_stack = true;
	return tls_variable(vm->target, vm->module, offset, &config->thread, err);
}

/* The layout may have come from the file, or from another process. */
static bool is_layout_true(const struct instance *instance)
{
	const struct hotspot_facts *facts = instance->vm.build->facts;
	struct hotspot_facts own;

	return !hotspot_read_facts(instance->vm.module, instance->proc, &own) &&
	       // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): both were zeroed first
	       !memcmp(&own, facts, sizeof(own)) && hotspot_makes_sense(instance, &own.layout);
}

static void check_compilers(struct instance *instance)
{
	uint32_t compiles, level;

	if (!hotspot_read_flag(instance, "UseCompiler", sizeof(bool), &compiles) ||
	    !hotspot_read_flag(instance, "TieredStopAtLevel", sizeof(level), &level))
		return;
	if (!compiles || !level)
		instance_silence(instance, JIT_IS_OFF);
	else if (level < C2_LEVEL)
		instance_warn(instance, "C2 is off (-XX:TieredStopAtLevel), and only its code has "
					"uncommon traps.");
}

/* Looks at the VM once, as soon as it has started. */
static int check(struct instance *instance, struct error *err)
{
	const struct hotspot_facts *facts = instance->vm.build->facts;
	struct state *state = instance->state;

	if (state->checked || !hotspot_has_started(&instance->vm, instance->proc, &facts->layout))
		return 0;
	state->checked = true;
	if (!is_layout_true(instance) && process_has_memory(instance->proc))
		return fail_hint(err, -ENOTSUP, "if vmscope launched it, attach with -p instead",
				 "%s cannot be read: its memory does not fit its layout",
				 vm_title(&instance->vm).text);
	if (instance->request->command == COMMAND_EXITS)
		check_compilers(instance);
	return 0;
}

static int attach(struct instance *instance, struct error *err)
{
	instance->state = xcalloc(1, sizeof(struct state));
	native_mention(instance);
	return check(instance, err);
}

static void poll(struct instance *instance)
{
	check(instance, &instance->status.refusal);
}

static const struct offer offers[] = {
	{ COMMAND_EXITS, SOURCE_UPROBE, .make = plan_exits },
	{ COMMAND_STACKS, SOURCE_SAMPLE, .make = plan_samples },
	{ COMMAND_OPS, SOURCE_SAMPLE, .make = plan_samples },
	{ 0 },
};

ADAPTER(hotspot, .detect = detect, .fit = native_defer, .inspect = inspect, .offers = offers,
	.attach = attach, .poll = poll, .describe = hotspot_describe, .line = hotspot_line);
