/* Unmodified Lua 5.1 to 5.4, in an executable or in liblua: sampled stacks and opcodes, and in 5.4
 * exact opcodes from the dispatch table. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "elf/constants.h"
#include "vm/dispatch/dispatch.h"
#include "vm/lua/lua.h"

#define MAX_SEARCH_BYTES (2 << 20)
#define CURE "build it with vmscope.h (docs/sdk.md)"

struct lua_build {
	const struct layout_table *table;
	struct lua_config config;
	bool knows_pc;
};

/* lua_ident starts "$LuaVersion: Lua 5.4.4  Copyright", or "$Lua: Lua 5.1.5 Copyright". */
static bool read_version(struct vm *vm, struct module *module, uint64_t ident)
{
	char text[64] = "";

	if (binary_read(module->binary, ident, text, sizeof(text) - 1) ||
	    sscanf(text, "$%*[A-Za-z]: Lua %15[0-9.]", vm->version) != 1)
		return false;
	vm->module = module;
	strcpy(vm->name, "lua");
	return true;
}

/* A program that embeds Lua need not export it, but keeps the string. */
static bool search_constants(struct vm *vm, struct module *module)
{
	uint64_t ident = constants_find(module->binary, "$LuaVersion: Lua ", MAX_SEARCH_BYTES)
				 ?: constants_find(module->binary, "$Lua: Lua ", MAX_SEARCH_BYTES);

	return ident && read_version(vm, module, ident);
}

static bool detect(struct vm *vm, const struct request *request)
{
	struct symbol ident;
	struct module *module = target_find_export(vm->target, "lua_ident", &ident);

	(void)request;
	if (module && read_version(vm, module, ident.address))
		return true;
	/* An executable that refers to lua_ident exports an empty copy; liblua has the text. */
	vec_each(each, &vm->target->modules)
		if ((each == vm->target->modules.items || strstr(module_name(each), "lua")) &&
		    search_constants(vm, each))
			return true;
	return false;
}

static int inspect(struct build *build, const struct vm *vm, struct error *err)
{
	struct lua_build *lua = build->facts = xcalloc(1, sizeof(*lua));
	struct binary *bin = vm->module->binary;
	struct layout_table *own;
	const char *dissenter;
	bool filled, checked;

	lua->table = layout_pick(layout_tables, "lua", vm->version, "", &build->verified);
	if (!lua->table)
		return fail_hint(err, -ENOTSUP, CURE, "%s is older than Lua 5.1",
				 vm_title(vm).text);
	own = layout_with_dwarf(lua->table, bin);
	filled = lua_layout_fill(own, &lua->config);
	free(own);
	dissenter = lua_layout_check(bin, &lua->config.layout, &checked);
	if (!filled || dissenter || !(checked || build->verified))
		return fail_hint(err, -ENOTSUP, CURE, "%s: the layout of Lua %s %s%s",
				 vm_title(vm).text, lua->table->release,
				 dissenter ? "does not fit the code of " : "cannot be checked",
				 dissenter ?: "");
	lua->knows_pc = lua_find_pc(vm, &lua->config);
	return 0;
}

static void name_ops(struct plan *plan, const struct lua_build *lua, unsigned count)
{
	for (unsigned op = 0; op < count; op++)
		vec_push(&plan->ops,
			 (struct op_name){ .name = xstrdup(lua_row_name(lua->table, "OP_", op)) });
}

static bool has_dispatch_table(const struct lua_build *lua)
{
	return lua->config.layout.proto.abslineinfo;
}

/* The table's last slot, EXTRAARG, is an operand of the instruction before it and is never
 * dispatched. */
static int plan_counts(struct plan *plan, const struct vm *vm, const struct request *request,
		       struct error *err)
{
	const struct lua_build *lua = vm->build->facts;
	struct dispatch_table table = { .count = lua->config.opcodes };

	if (!has_dispatch_table(lua))
		return fail_hint(err, -ENOTSUP,
				 "leave out --exact and --pairs to sample them, or " CURE,
				 "%s is lua %s; only 5.4 has a dispatch table to count opcodes by",
				 vm->target->label, vm->version);
	name_ops(plan, lua, table.count - 1);
	return dispatch_plan(plan, vm, request, &table, err);
}

static int plan_samples(struct plan *plan, const struct vm *vm, const struct request *request,
			struct error *err)
{
	static const char *const resumers[] = { "lua_resume", NULL };
	const struct lua_build *lua = vm->build->facts;

	if (request->command == COMMAND_OPS && vm->target->argv && has_dispatch_table(lua) &&
	    request->source < 0 && !request->by_function && !request->children)
		return fail_hint(err, -ENOTSUP, "add --source sample",
				 "%s: a launched command's opcodes are counted by its dispatch "
				 "table, which cannot be probed here",
				 vm_title(vm).text);
	*(struct lua_config *)plan_use(plan, "lua", sizeof(lua->config)) = lua->config;
	plan->sampler = request->command == COMMAND_OPS ? "sample_op" : "sample_stack";
	name_ops(plan, lua, lua->config.opcodes);
	plan->measures = MEASURE_BUILTINS | MEASURE_JIT;
	plan->interpreter.resumers = resumers;
	if (request->native)
		interpreter_add(&plan->interpreter, vm->module->binary,
				lua_find_interpreter(vm, &lua->config).address, PART_LOOP);
	if (!lua->knows_pc)
		plan_warn(plan, "The register in which this Lua keeps its place was not found: the "
				"innermost line and opcode are the last that it saved, and may be "
				"earlier ones.");
	return 0;
}

static const struct offer offers[] = {
	{ COMMAND_STACKS, SOURCE_SAMPLE, .make = plan_samples },
	{ COMMAND_OPS, SOURCE_SAMPLE, .make = plan_samples },
	{ COMMAND_OPS, SOURCE_UPROBE, .make = plan_counts },
	{ 0 },
};

ADAPTER(lua, .detect = detect, .inspect = inspect, .offers = offers, .describe = lua_describe);
