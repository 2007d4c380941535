/* Unmodified Lua 5.4, in an executable or in liblua: opcodes from its dispatch table. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "elf/constants.h"
#include "vm/dispatch/dispatch.h"

#define IDENT_PREFIX "$LuaVersion: Lua "
#define MAX_SEARCH_BYTES (2 << 20)

/* The same in every 5.4 release. The table has one more slot, EXTRAARG, which is an operand of the
 * instruction before it and is never dispatched. */
static const char *const lua54_ops[] = {
	"MOVE",	    "LOADI",	"LOADF",    "LOADK",	"LOADKX",     "LOADFALSE", "LFALSESKIP",
	"LOADTRUE", "LOADNIL",	"GETUPVAL", "SETUPVAL", "GETTABUP",   "GETTABLE",  "GETI",
	"GETFIELD", "SETTABUP", "SETTABLE", "SETI",	"SETFIELD",   "NEWTABLE",  "SELF",
	"ADDI",	    "ADDK",	"SUBK",	    "MULK",	"MODK",	      "POWK",	   "DIVK",
	"IDIVK",    "BANDK",	"BORK",	    "BXORK",	"SHRI",	      "SHLI",	   "ADD",
	"SUB",	    "MUL",	"MOD",	    "POW",	"DIV",	      "IDIV",	   "BAND",
	"BOR",	    "BXOR",	"SHL",	    "SHR",	"MMBIN",      "MMBINI",	   "MMBINK",
	"UNM",	    "BNOT",	"NOT",	    "LEN",	"CONCAT",     "CLOSE",	   "TBC",
	"JMP",	    "EQ",	"LT",	    "LE",	"EQK",	      "EQI",	   "LTI",
	"LEI",	    "GTI",	"GEI",	    "TEST",	"TESTSET",    "CALL",	   "TAILCALL",
	"RETURN",   "RETURN0",	"RETURN1",  "FORLOOP",	"FORPREP",    "TFORPREP",  "TFORCALL",
	"TFORLOOP", "SETLIST",	"CLOSURE",  "VARARG",	"VARARGPREP",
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
	uint64_t ident = constants_find(module->binary, IDENT_PREFIX, MAX_SEARCH_BYTES);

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
		if ((each == vm->target->modules.items || (module && strstr(each->path, "lua"))) &&
		    search_constants(vm, each))
			return true;
	return false;
}

static int plan_ops(struct plan *plan, const struct request *request, struct error *err)
{
	struct dispatch_table table = { .count = ARRAY_SIZE(lua54_ops) + 1 };

	if (strncmp(plan->vm.version, "5.4.", 4) != 0)
		return fail_hint(err, -ENOTSUP, "build it with vmscope.h (docs/sdk.md)",
				 "%s is lua %s; vmscope knows the opcodes of 5.4 only",
				 plan->vm.target->label, plan->vm.version);
	for (size_t i = 0; i < ARRAY_SIZE(lua54_ops); i++)
		vec_push(&plan->ops, (struct op_name){ .name = xstrdup(lua54_ops[i]) });
	return dispatch_plan(plan, request, &table, err);
}

static const struct offer offers[] = {
	{ COMMAND_OPS, SOURCE_UPROBE, .plan = plan_ops },
	{ 0 },
};

ADAPTER(lua, .detect = detect, .offers = offers);
