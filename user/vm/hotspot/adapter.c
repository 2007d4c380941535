/* `exits` for Java: HotSpot's uncommon traps, and frames whose code was invalidated. */
#include <errno.h>
#include <string.h>

#include "elf/constants.h"
#include "vm/deopt.h"
#include "vm/hotspot/layout.h"
#include "vm/hotspot/names.h"

#define KNOWN_FEATURE_RELEASE 17
#define VTABLE_HEAD 16 /* an object points past the offset and the type info */
#define C2_LEVEL 4

#define JIT_IS_OFF                                                                               \
	"HotSpot's compilers are off, so nothing can be deoptimised; start java without -Xint, " \
	"-XX:-UseCompiler or -XX:TieredStopAtLevel=0"

enum wanted {
	TRAP,
	LAZY,
	REASONS,
	HEAPS,
	INTERPRETER,
	CALL_STUB_RETURN,
	NMETHOD_VTABLE,
	OPCODE_NAMES,
	JAVA_OPCODES,
	USE_COMPILER,
	STOP_LEVEL,
	WANTED_COUNT,
};

static const char *const symbol_names[WANTED_COUNT] = {
	[TRAP] = "_ZN14Deoptimization13uncommon_trapEP10JavaThreadii",
	[LAZY] = "_ZN14Deoptimization17fetch_unroll_infoEP10JavaThreadi",
	[REASONS] = "_ZN14Deoptimization17_trap_reason_nameE",
	[HEAPS] = "_ZN9CodeCache6_heapsE",
	[INTERPRETER] = "_ZN19AbstractInterpreter5_codeE",
	[CALL_STUB_RETURN] = "_ZN12StubRoutines25_call_stub_return_addressE",
	[NMETHOD_VTABLE] = "_ZTV7nmethod",
	[OPCODE_NAMES] = "_ZN9Bytecodes5_nameE",
	[JAVA_OPCODES] = "_ZN9Bytecodes10_java_codeE",
	[USE_COMPILER] = "UseCompiler",
	[STOP_LEVEL] = "TieredStopAtLevel",
};

struct state {
	struct symbol symbols[WANTED_COUNT];
	bool layout_checked;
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
	constants_find_version(vm->module->binary, "-amd64 JRE (", vm->version,
			       sizeof(vm->version));
	return true;
}

static bool read_variable(const struct plan *plan, const struct process *proc, enum wanted which,
			  uint64_t *value)
{
	const struct symbol *symbol = &((struct state *)plan->state)->symbols[which];

	*value = 0;
	return symbol->size <= sizeof(*value) &&
	       !process_read(proc, plan->vm.module->bias + symbol->address, value, symbol->size);
}

/* The interpreter is made after the tables are filled in and the flags are settled. */
static bool has_started(const struct plan *plan, const struct process *proc)
{
	uint64_t interpreter;

	return proc && read_variable(plan, proc, INTERPRETER, &interpreter) && interpreter;
}

static void check_layout(struct plan *plan, const struct process *proc)
{
	const struct hotspot_config *config = plan->config;
	struct hotspot_layout published;

	((struct state *)plan->state)->layout_checked = true;
	if (hotspot_read_layout(plan->vm.module, proc, &published) &&
	    memcmp(&published, &config->layout, sizeof(published)) != 0)
		plan_warn(plan,
			  "This build of HotSpot has unusual layouts, so its stacks cannot be "
			  "trusted. Attach with -p once it has started.");
}

static void watch(struct plan *plan, const struct process *proc)
{
	uint64_t compiles, level;

	if (!has_started(plan, proc) || !read_variable(plan, proc, USE_COMPILER, &compiles) ||
	    !read_variable(plan, proc, STOP_LEVEL, &level))
		return;
	if (!((struct state *)plan->state)->layout_checked)
		check_layout(plan, proc);
	plan_silence(plan, compiles && level ? NULL : JIT_IS_OFF);
	if (!plan->silence && level < C2_LEVEL)
		plan_warn(
			plan,
			"C2 is off (-XX:TieredStopAtLevel), and only its code has uncommon traps.");
}

static int choose_layout(struct plan *plan, struct hotspot_layout *layout, struct error *err)
{
	const struct process *proc = plan->vm.target->process;
	struct state *state = plan->state;

	*layout = hotspot_usual_layout();
	state->layout_checked = plan->vm.module->mapped && has_started(plan, proc);
	if (state->layout_checked && !hotspot_read_layout(plan->vm.module, proc, layout))
		return fail(err, -ENOTSUP, "%s does not publish the fields that vmscope reads",
			    vm_title(&plan->vm).text);
	return 0;
}

static int find_symbols(struct plan *plan, struct symbol *symbols, struct error *err)
{
	if (strtol(plan->vm.version, NULL, 10) != KNOWN_FEATURE_RELEASE)
		return fail_hint(err, -ENOTSUP, "vmscope knows HotSpot 17",
				 "%s (java %s) cannot be probed: its layouts are unknown",
				 plan->vm.target->label,
				 plan->vm.version[0] ? plan->vm.version : "of no known version");
	deopt_find_symbols(plan->vm.module->binary, symbol_names, symbols, WANTED_COUNT);
	for (int i = 0; i < WANTED_COUNT; i++)
		if (!symbols[i].name)
			return deopt_refuse_stripped(plan, symbol_names[i], err);
	return 0;
}

static int plan_exits(struct plan *plan, const struct request *request, struct error *err)
{
	struct hotspot_config *config = plan_use(plan, "hotspot", sizeof(*config));
	struct state *state = plan->state = xcalloc(1, sizeof(*state));
	const struct symbol *symbols = state->symbols;
	int code;

	(void)request;
	code = find_symbols(plan, state->symbols, err);
	code = code ?: deopt_read_reasons(plan, &symbols[REASONS], err);
	code = code ?: choose_layout(plan, &config->layout, err);
	if (code)
		return code;
	config->heaps = symbols[HEAPS].address;
	config->interpreter = symbols[INTERPRETER].address;
	config->call_stub_return = symbols[CALL_STUB_RETURN].address;
	config->nmethod_vtable = symbols[NMETHOD_VTABLE].address + VTABLE_HEAD;
	config->opcode_names = symbols[OPCODE_NAMES].address;
	config->java_opcodes = symbols[JAVA_OPCODES].address;
	config->unloaded_reason = deopt_add_reason(plan, "unloaded");
	config->lazy_reason = deopt_add_reason(plan, LAZY_REASON);
	vec_push(&plan->sites, (struct site){ "on_deopt", symbols[TRAP].address, 0, HOTSPOT_TRAP });
	vec_push(&plan->sites, (struct site){ "on_deopt", symbols[LAZY].address, 0, HOTSPOT_LAZY });
	plan->native = true;
	plan->describe = hotspot_describe;
	plan->line = hotspot_line;
	plan->watch = watch;
	return 0;
}

static const struct offer offers[] = {
	{ COMMAND_EXITS, SOURCE_UPROBE, .plan = plan_exits },
	{ 0 },
};

ADAPTER(hotspot, .detect = detect, .offers = offers);
