/* Unmodified LuaJIT 2.1, in an executable or in libluajit: its traces' exits, and sampled stacks
 * and opcodes. */
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "elf/constants.h"
#include "elf/functions.h"
#include "vm/luajit/luajit.h"

#define VERSION_PREFIX "LuaJIT "
#define MAX_SEARCH_BYTES (2 << 20)
#define CURE "build it with vmscope.h (docs/sdk.md)"

#define FIELD(member, names) LAYOUT_FIELD(struct luajit_config, layout.member, names)

static const struct layout_field fields[] = {
	FIELD(state.gct, "lua_State.gct"),
	FIELD(state.glref, "lua_State.glref"),
	FIELD(state.base, "lua_State.base"),
	FIELD(state.stack, "lua_State.stack"),
	FIELD(state.maxstack, "lua_State.maxstack"),
	FIELD(state.cframe, "lua_State.cframe"),
	FIELD(function.gct, "GCfuncL.gct"),
	FIELD(function.pc, "GCfuncL.pc"),
	FIELD(proto.size, "sizeof(GCproto)"),
	FIELD(proto.sizebc, "GCproto.sizebc"),
	FIELD(proto.k, "GCproto.k"),
	FIELD(proto.chunkname, "GCproto.chunkname"),
	FIELD(proto.firstline, "GCproto.firstline"),
	FIELD(proto.numline, "GCproto.numline"),
	FIELD(proto.lineinfo, "GCproto.lineinfo"),
	FIELD(proto.uvinfo, "GCproto.uvinfo"),
	FIELD(proto.varinfo, "GCproto.varinfo"),
	FIELD(trace.ir, "GCtrace.ir"),
	FIELD(trace.snap, "GCtrace.snap"),
	FIELD(trace.nsnap, "GCtrace.nsnap"),
	FIELD(trace.snapmap, "GCtrace.snapmap"),
	FIELD(trace.mcode, "GCtrace.mcode"),
	FIELD(trace.szmcode, "GCtrace.szmcode"),
	FIELD(snapshot.size, "sizeof(SnapShot)"),
	FIELD(snapshot.mapofs, "SnapShot.mapofs"),
	FIELD(snapshot.mcofs, "SnapShot.mcofs"),
	FIELD(snapshot.nent, "SnapShot.nent"),
	FIELD(string_size, "sizeof(GCstr)"),
	FIELD(cframe_pc, "CFRAME_OFS_PC"),
	FIELD(ir_type, "IRIns.t"),
	FIELD(ir_type_mask, "IRT_TYPE"),
	FIELD(ref_bias, "REF_BIAS"),
	FIELD(fixed_names, "VARNAME__MAX"),
	FIELD(thread_type, "~LJ_TTHREAD"),
	FIELD(function_type, "~LJ_TFUNC"),
	FIELD(funcf, "BC_FUNCF"),
	FIELD(funcc, "BC_FUNCC"),
	FIELD(mov, "BC_MOV"),
	FIELD(gget, "BC_GGET"),
	FIELD(tgets, "BC_TGETS"),
	FIELD(uget, "BC_UGET"),
	FIELD(knil, "BC_KNIL"),
	FIELD(iterc, "BC_ITERC"),
	LAYOUT_FIELD(struct luajit_config, opcodes, "opcodes"),
};

struct luajit_build {
	const struct layout_table *table;
	struct luajit_config config;
	uint64_t exit_call;
};

/* By an operand's kind, as type() has them. */
static const char *const types[] = { NULL,     "nil",	"boolean", "boolean",  "userdata",
				     "string", NULL,	"thread",  NULL,       "function",
				     NULL,     "cdata", "table",   "userdata", "number" };

static bool has_mode(const struct layout_table *table, const char *row, const char *op,
		     const char *mode)
{
	uint64_t found;

	return lua_row(table, row, op, &found) && found == layout_value(table, mode, UINT64_MAX);
}

/* In the order of the source: a table, its key and the value; or the left side and the right. */
static void list_operands(const struct layout_table *table, const char *op, __u8 *operands)
{
	bool has_b = !has_mode(table, "bcmode_b:", op, "BCMnone");
	bool is_call = !strncmp(op, "CALL", 4), is_swapped = has_b && !fnmatch("*NV", op, 0);
	bool reads_a = is_call || has_mode(table, "bcmode_a:", op, "BCMvar");

	if (reads_a && !has_b)
		*operands++ = LUAJIT_SLOT_A;
	if (is_swapped)
		*operands++ = LUAJIT_NUMBER;
	if (has_mode(table, "bcmode_b:", op, "BCMvar"))
		*operands++ = LUAJIT_SLOT_B;
	if (has_mode(table, "bcmode_c:", op, "BCMvar"))
		*operands++ = has_b ? LUAJIT_SLOT_C : LUAJIT_SLOT_D;
	else if (has_mode(table, "bcmode_c:", op, "BCMstr") && (has_b || reads_a))
		*operands++ = has_b ? LUAJIT_FIELD : LUAJIT_STRING;
	else if (has_mode(table, "bcmode_c:", op, "BCMnum") && (has_b || reads_a) && !is_swapped)
		*operands++ = LUAJIT_NUMBER;
	if (reads_a && has_b)
		*operands = LUAJIT_SLOT_A;
}

static bool explain_op(const struct layout_table *table, unsigned op, struct luajit_config *config)
{
	const char *name = lua_row_name(table, "BC_", op);
	uint64_t mode, event;

	if (!name || !lua_row(table, "bcmode_a:", name, &mode) ||
	    !lua_row(table, "bcmode_mm:", name, &event))
		return false;
	if (mode == layout_value(table, "BCMdst", 0))
		config->ops[op].mode = LUAJIT_SETS_A;
	if (mode == layout_value(table, "BCMbase", 0))
		config->ops[op].mode = LUAJIT_SETS_FROM_A;
	list_operands(table, name, config->ops[op].operands);
	config->ops[op].calls = event == layout_value(table, "MM_call", 0)
					? LUA_CALLS_REGISTER
					: LUA_WORD_EVENTS + event;
	return true;
}

bool luajit_layout_fill(const struct layout_table *table, struct luajit_config *config)
{
	bool whole = !layout_fill(table, fields, ARRAY_SIZE(fields), config) &&
		     config->opcodes <= LUA_OPCODES;

	lua_fill_words(table, "MM_", "__", &config->words);
	strcpy(config->words.text[LUA_WORD_ITERATOR], "(for generator)");
	for (unsigned op = 0; whole && op < config->opcodes; op++)
		whole = explain_op(table, op, config);
	return whole;
}

/* A program that embeds LuaJIT need not export it, but keeps the names of its modules. */
static bool detect(struct vm *vm, const struct request *request)
{
	struct module *program = vm->target->modules.items;
	struct symbol symbol;

	(void)request;
	vm->module = target_find_export(vm->target, "luaJIT_setmode", &symbol);
	if (!vm->module && !constants_find(program->binary, "jit.profile", MAX_SEARCH_BYTES))
		return false;
	vm->module = vm->module ?: program;
	strcpy(vm->name, "luajit");
	return constants_find_version(vm->module->binary, VERSION_PREFIX, vm->version,
				      sizeof(vm->version));
}

static int inspect(struct build *build, const struct vm *vm, struct error *err)
{
	struct luajit_build *jit = build->facts = xcalloc(1, sizeof(*jit));
	struct binary *bin = vm->module->binary;
	const char *missing = "a whole layout";
	struct layout_table *own;

	jit->table = layout_pick(layout_tables, "luajit", vm->version, "", &build->verified);
	if (!jit->table)
		return fail_hint(err, -ENOTSUP, "run it on LuaJIT 2.1, or " CURE,
				 "%s is older than LuaJIT 2.1", vm_title(vm).text);
	own = layout_with_dwarf(jit->table, bin);
	if (luajit_layout_fill(own, &jit->config))
		missing = luajit_read_assembly(bin, &jit->config, &jit->exit_call);
	free(own);
	if (missing)
		return fail_hint(err, -ENOTSUP, "use a build with the JIT and GC64, or " CURE,
				 "%s: cannot find %s in %s", vm_title(vm).text, missing,
				 module_name(vm->module));
	return 0;
}

/* Its assembly is one function to the unwinder, and traces run in that one's frame. */
static void describe_interpreter(struct interpreter *interpreter, struct binary *bin,
				 const struct luajit_config *config)
{
	uint64_t middle = config->interpreter + config->interpreter_size / 2;

	interpreter->resumes_unseen = true;
	vec_push(&interpreter->parts,
		 (struct interpreter_part){ function_around(bin, middle), PART_LOOP });
	interpreter_lend_frame(interpreter, bin, middle);
}

static int make_plan(struct plan *plan, const struct vm *vm, const struct request *request,
		     struct error *err)
{
	const struct luajit_build *jit = vm->build->facts;

	(void)err;
	*(struct luajit_config *)plan_use(plan, "luajit", sizeof(jit->config)) = jit->config;
	for (unsigned op = 0; op < jit->config.opcodes; op++)
		vec_push(&plan->ops,
			 (struct op_name){ .name = xstrdup(lua_row_name(jit->table, "BC_", op)) });
	vec_push(&plan->ops, (struct op_name){ .name = xstrdup("[jit code]") });
	vec_push(&plan->ops, (struct op_name){ .name = xstrdup("[unknown]") });
	if (request->command != COMMAND_EXITS) {
		plan->sampler = request->command == COMMAND_OPS ? "sample_op" : "sample_stack";
		plan->measures = MEASURE_BUILTINS;
		if (request->native)
			describe_interpreter(&plan->interpreter, vm->module->binary, &jit->config);
		return 0;
	}
	plan->types = types;
	plan->type_count = ARRAY_SIZE(types);
	vec_push(&plan->sites, (struct site){ "on_trace_exit", .address = jit->exit_call });
	plan_warn(plan,
		  "Hot exits get compiled and stop being counted: after `hotexit` hits (10 by "
		  "default) LuaJIT gives an exit its own trace. Counts show where traces are "
		  "left, not how often.");
	return 0;
}

static const struct offer offers[] = {
	{ COMMAND_STACKS, SOURCE_SAMPLE, .make = make_plan },
	{ COMMAND_OPS, SOURCE_SAMPLE, .make = make_plan },
	{ COMMAND_EXITS, SOURCE_UPROBE, .make = make_plan },
	{ 0 },
};

ADAPTER(luajit, .detect = detect, .inspect = inspect, .offers = offers, .describe = lua_describe);
