/* `exits` for node: the deoptimisations of V8's optimising compilers. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "bpf/vm/v8/abi.h"
#include "vm/deopt.h"
#include "vm/v8/names.h"

struct version {
	uint32_t major, minor;
	const char *flags; /* the symbol of the table of flags */
	const char *shared_name, *shared_script,
		*shared_index; /* v8dbg symbols that were renamed */
	struct v8_layout layout;
};

/* The layouts are from the machine code of Deoptimizer, RelocIterator and ScopeInfo. */
static const struct version versions[] = {
	{ 11,
	  3,
	  "_ZN2v88internal12_GLOBAL__N_15flagsE",
	  "v8dbg_class_SharedFunctionInfo__name_or_scope_info__Object",
	  "v8dbg_class_SharedFunctionInfo__script_or_debug_info__HeapObject",
	  "v8dbg_DeoptimizationDataSharedFunctionInfoIndex",
	  {
		  .deopt_kind = 32,
		  .deopt_from = 40,
		  .deopt_input = 72,
		  .input_slots = 328,
		  .code_data = 16,
		  .code_start = 40,
		  .relocations = 8,
		  .scope_flags = 12,
		  .scope_locals = 32,
		  .modes_with_int = 0x6f000,
		  .mode_position = 14,
		  .mode_inlining = 15,
		  .mode_reason = 16,
		  .mode_jump = 20,
	  } },
	{ 14,
	  6,
	  "_ZN2v88internal5flagsE",
	  "v8dbg_class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_",
	  "v8dbg_class_SharedFunctionInfo__script__Tagged_HeapObject_",
	  "v8dbg_DeoptimizationDataWrappedSharedFunctionInfoIndex",
	  {
		  .deopt_kind = 40,
		  .deopt_from = 48,
		  .deopt_input = 80,
		  .input_slots = 456,
		  .code_data = 8,
		  .code_start = 40,
		  .code_stream = 32,
		  .relocations = 16,
		  .scope_flags = 8,
		  .scope_locals = 48,
		  .modes_with_int = 0x378000,
		  .mode_position = 17,
		  .mode_inlining = 18,
		  .mode_reason = 19,
		  .mode_jump = 22,
		  .noted_after_call = true,
		  .shared_is_wrapped = true,
	  } },
};

#define SUPPORTED "vmscope knows node 20 (V8 11.3) and node 26 (V8 14.6)"
#define JIT_IS_OFF                                                                              \
	"V8's optimising compilers are off, so nothing can be deoptimised; start node without " \
	"--jitless, --no-opt or --max-opt"

/* An entry of V8's table of flags. */
#define FLAG_BYTES 56
#define FLAG_NAME 8
#define FLAG_VALUE 16
#define MAX_FLAGS 4096

static const char *const compilers[] = { "turbofan", "maglev" };

struct state {
	uint64_t enabled[ARRAY_SIZE(compilers)]; /* the link-time address of each one's flag */
};

/* 0 if the binary does not export it. */
static uint32_t exported_number(struct binary *bin, const char *name)
{
	struct symbol symbol;
	uint32_t value;

	if (!binary_export(bin, name, &symbol) ||
	    binary_read(bin, symbol.address, &value, sizeof(value)))
		return 0;
	return value;
}

static struct version read_version(struct binary *bin)
{
	return (struct version){ .major = exported_number(bin, "_ZN2v88internal7Version6major_E"),
				 .minor = exported_number(bin, "_ZN2v88internal7Version6minor_E") };
}

static bool detect(struct vm *vm, const struct request *request)
{
	struct symbol symbol;
	struct version v8;
	uint32_t node[3];

	(void)request;
	vm->module = target_find_export(vm->target, "_ZN4node5StartEiPPc", &symbol);
	if (!vm->module)
		return false;
	strcpy(vm->name, "node");
	if (binary_symbol(vm->module->binary, "_ZZ21napi_get_node_versionE7version", &symbol) &&
	    !binary_read(vm->module->binary, symbol.address, node, sizeof(node))) {
		snprintf(vm->version, sizeof(vm->version), "%u.%u.%u", node[0], node[1], node[2]);
		return true;
	}
	v8 = read_version(vm->module->binary);
	if (v8.major)
		snprintf(vm->version, sizeof(vm->version), "with V8 %u.%u", v8.major, v8.minor);
	return true;
}

static int find_version(const struct vm *vm, const struct version **found, struct error *err)
{
	struct version own = read_version(vm->module->binary);

	for (*found = versions; *found < versions + ARRAY_SIZE(versions); ++*found)
		if ((*found)->major == own.major && (*found)->minor == own.minor)
			return 0;
	return fail_hint(err, -ENOTSUP, SUPPORTED,
			 "%s cannot be probed: the layouts of V8 %u.%u are unknown",
			 vm_title(vm).text, own.major, own.minor);
}

static int read_published(struct plan *plan, const struct version *version, struct error *err)
{
	struct v8_config *config = plan->config;
	struct binary *bin = plan->vm.module->binary;
	uint32_t pointer_bytes = 0;
	const struct {
		const char *symbol;
		uint32_t *value;
	} published[] = {
		{ "v8dbg_TaggedSize", &pointer_bytes },
		{ "v8dbg_class_JSFunction__shared__SharedFunctionInfo", &config->function_shared },
		{ "v8dbg_class_SharedFunctionInfo__flags__int", &config->shared_flags },
		{ "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE",
		  &config->shared_type },
		{ "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE", &config->scope_info_type },
		{ "v8dbg_type_Script__SCRIPT_TYPE", &config->script_type },
		{ "v8dbg_type_DebugInfo__DEBUG_INFO_TYPE", &config->debug_info_type },
		{ "v8dbg_DeoptimizationDataLiteralArrayIndex", &config->literals_index },
		{ "v8dbg_DeoptimizationDataInliningPositionsIndex", &config->inlinings_index },
		{ version->shared_name, &config->shared_name },
		{ version->shared_script, &config->shared_script },
		{ version->shared_index, &config->shared_index },
	};
	struct symbol found[ARRAY_SIZE(published)];
	const char *names[ARRAY_SIZE(published)];

	for (size_t i = 0; i < ARRAY_SIZE(published); i++)
		names[i] = published[i].symbol;
	deopt_find_symbols(bin, names, found, ARRAY_SIZE(names));
	for (size_t i = 0; i < ARRAY_SIZE(published); i++)
		if (!found[i].name ||
		    binary_read(bin, found[i].address, published[i].value, sizeof(uint32_t)))
			return deopt_refuse_stripped(plan, names[i], err);
	if (pointer_bytes != 8)
		return fail_hint(err, -ENOTSUP, "use a default build of node",
				 "%s cannot be probed: it compresses pointers",
				 vm_title(&plan->vm).text);
	return 0;
}

static void find_flags(struct binary *bin, const struct symbol *table, struct state *state)
{
	for (size_t i = 0; i < table->size / FLAG_BYTES && i < MAX_FLAGS; i++) {
		uint64_t flag = table->address + i * FLAG_BYTES, address;
		char name[16];

		if (binary_read_pointer(bin, flag + FLAG_NAME, &address) ||
		    binary_read_string(bin, address, name, sizeof(name)))
			continue;
		for (size_t which = 0; which < ARRAY_SIZE(compilers); which++)
			if (!strcmp(name, compilers[which]))
				binary_read_pointer(bin, flag + FLAG_VALUE, &state->enabled[which]);
	}
}

/* V8's own flags hold the outcome of the command line, NODE_OPTIONS and v8.setFlagsFromString. */
static void watch(struct plan *plan, const struct process *proc)
{
	const struct state *state = plan->state;
	bool any = false;

	for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
		uint8_t enabled = false; /* a build may lack a compiler, and then its flag */

		if (state->enabled[i] &&
		    process_read(proc, plan->vm.module->bias + state->enabled[i], &enabled, 1))
			return;
		any |= enabled;
	}
	plan_silence(plan, any || !state->enabled[0] ? NULL : JIT_IS_OFF);
}

static int find_probe_and_tables(struct plan *plan, const struct version *version,
				 struct error *err)
{
	enum {
		PROBE,
		REASONS,
		FLAGS,
		COUNT
	};
	const char *const names[COUNT] = {
		[PROBE] = "_ZN2v88internal11Deoptimizer21DoComputeOutputFramesEv",
		[REASONS] = ("_ZZN2v88internal24DeoptimizeReasonToStringENS0_16DeoptimizeReasonEE"
			     "24kDeoptimizeReasonStrings"),
		[FLAGS] = version->flags,
	};
	struct symbol found[COUNT];

	deopt_find_symbols(plan->vm.module->binary, names, found, COUNT);
	for (int i = 0; i < COUNT; i++)
		if (!found[i].name)
			return deopt_refuse_stripped(plan, names[i], err);
	vec_push(&plan->sites,
		 (struct site){ .program = "on_deopt", .address = found[PROBE].address });
	find_flags(plan->vm.module->binary, &found[FLAGS], plan->state);
	return deopt_read_reasons(plan, &found[REASONS], err);
}

static int plan_exits(struct plan *plan, const struct request *request, struct error *err)
{
	struct v8_config *config = plan_use(plan, "v8", sizeof(*config));
	const struct version *version;
	int code;

	(void)request;
	plan->state = xcalloc(1, sizeof(struct state));
	code = find_version(&plan->vm, &version, err);
	code = code ?: find_probe_and_tables(plan, version, err);
	code = code ?: read_published(plan, version, err);
	if (code)
		return code;
	config->layout = version->layout;
	config->lazy_reason = deopt_add_reason(plan, LAZY_REASON);
	config->wasm_reason = deopt_add_reason(plan, "WebAssembly");
	plan->native = true;
	plan->describe = v8_describe;
	plan->line = v8_line;
	plan->watch = watch;
	plan_warn(plan, "Callers of the deoptimised code have no lines, and functions that V8 "
			"inlined into those callers are not shown.");
	return 0;
}

static const struct offer offers[] = {
	{ COMMAND_EXITS, SOURCE_UPROBE, .plan = plan_exits },
	{ 0 },
};

ADAPTER(v8, .detect = detect, .offers = offers);
