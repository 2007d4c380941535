/* The SDK's callbacks for Lua 5.4. They read Lua's structures directly: its API could allocate,
 * collect garbage or raise an error. */
#define LUA_CORE
#include "lprefix.h"

#include "lua.h"

#include "lobject.h"
#include "ldebug.h"
#include "lgc.h"
#include "lopcodes.h"
#include "lopnames.h"
#include "lstate.h"
#include "ltable.h"
#include "ltm.h"

#include "hooks.h"

/* A CLOSURE goes into a local that starts right after it, or is stored by the next instruction. */
void hooks_name_functions(lua_State *L, Proto *parent, int instructions, int locals)
{
	int local = 0;

	for (int pc = 0; pc + 1 < instructions; pc++) {
		Instruction made = parent->code[pc], next = parent->code[pc + 1];
		OpCode store = GET_OPCODE(next);
		Proto *child;

		if (GET_OPCODE(made) != OP_CLOSURE)
			continue;
		child = parent->p[GETARG_Bx(made)];
		while (local < locals && parent->locvars[local].startpc <= pc)
			local++;
		/* With several new locals at once, the closure is the last. */
		for (; local < locals && parent->locvars[local].startpc == pc + 1; local++)
			child->name = parent->locvars[local].varname;
		if (!child->name && (store == OP_SETTABUP || store == OP_SETFIELD) &&
		    !GETARG_k(next) && GETARG_C(next) == GETARG_A(made))
			child->name = tsvalue(&parent->k[GETARG_B(next)]);
		/* Past 255 constants, the key is loaded into a register just before. */
		if (!child->name && store == OP_SETTABLE && pc > 0) {
			Instruction load = parent->code[pc - 1];

			if (GET_OPCODE(load) == OP_LOADK && GETARG_A(load) == GETARG_B(next) &&
			    ttisstring(&parent->k[GETARG_Bx(load)]))
				child->name = tsvalue(&parent->k[GETARG_Bx(load)]);
		}
		if (child->name)
			luaC_objbarrier(L, child, child->name);
	}
}

static const void *code_of(const TValue *function)
{
	if (ttisLclosure(function))
		return clLvalue(function)->p;
	if (ttisCclosure(function))
		return (const void *)clCvalue(function)->f;
	return ttislcf(function) ? (const void *)fvalue(function) : NULL;
}

#define each_named_field(node, table)                                                    \
	for (Node *node = gnode(table, 0); node < gnode(table, sizenode(table)); node++) \
		if (keyisshrstr(node) && !isempty(gval(node)))

/* Looks for a builtin in the loaded modules, to give "print" or "string.format". */
static void name_from_modules(lua_State *L, const void *code, struct vmscope_name *name)
{
	Table *loaded = NULL;

	each_named_field(
		entry, hvalue(&G(L)->l_registry)) if (ttistable(gval(entry)) &&
						      !strcmp(getstr(keystrval(entry)), "_LOADED"))
		loaded = hvalue(gval(entry));
	if (!loaded)
		return;
	each_named_field(module, loaded)
	{
		const char *prefix = getstr(keystrval(module));

		if (!ttistable(gval(module)))
			continue;
		each_named_field(field, hvalue(gval(module)))
		{
			if (code_of(gval(field)) != code)
				continue;
			if (!strcmp(prefix, "_G")) { /* unless a module has it too */
				name->name = name->name ? name->name : getstr(keystrval(field));
				continue;
			}
			snprintf(name->scratch, sizeof(name->scratch), "%s.%s", prefix,
				 getstr(keystrval(field)));
			name->name = name->scratch;
			return;
		}
	}
}

static void describe(void *context, const void *code, struct vmscope_name *name)
{
	lua_State *L = context;
	CallInfo *ci = L->ci;
	const Proto *proto = code;

	while (ci != &L->base_ci && code_of(s2v(SLOT(ci->func))) != code)
		ci = ci->previous;
	name->builtin = !ttisLclosure(s2v(SLOT(ci->func)));
	if (name->builtin) {
		name_from_modules(L, code, name);
	} else {
		const char *source = proto->source ? getstr(proto->source) : "=?";

		name->line = proto->linedefined;
		name->name = !proto->linedefined ? "main chunk"
			     : proto->name	 ? getstr(proto->name)
						 : NULL;
		name->file = source + 1;
		if (*source != '@' && *source != '=') {
			luaO_chunkid(name->scratch, source, tsslen(proto->source));
			name->file = name->scratch;
		}
	}
	if (!name->name) { /* what its caller calls it */
		lua_Debug found = { .i_ci = ci };

		lua_getinfo(L, "n", &found);
		name->name = found.name && *found.name != '?' ? found.name
			     : name->builtin		      ? "[C]"
							      : "anonymous";
	}
}

static unsigned stack(void *context, struct vmscope_frame *frames, unsigned max)
{
	lua_State *L = context;
	unsigned depth = 0;

	for (CallInfo *ci = L->ci; ci != &L->base_ci && depth < max; ci = ci->previous) {
		const void *code = code_of(s2v(SLOT(ci->func)));
		const Proto *proto = code;
		int line = isLua(ci) ? luaG_getfuncline(proto, pcRel(ci->u.l.savedpc, proto)) : 0;

		frames[depth++] = (struct vmscope_frame){ code, line > 0 ? line : 0, LEVEL(L, ci) };
	}
	return depth;
}

/* snprintf() would stop at a NUL. */
static int print_string(const char *bytes, size_t length, char *text, size_t size)
{
	length = length < size - 1 ? length : size - 1;
	text[0] = '"';
	memcpy(text + 1, bytes, length);
	if (length + 1 < size)
		text[length + 1] = '"';
	return (int)length + 2;
}

static int print_value(const TValue *value, char *text, size_t size)
{
	switch (ttypetag(value)) {
	case LUA_VFALSE:
	case LUA_VTRUE:
		return snprintf(text, size, "%s", ttistrue(value) ? "true" : "false");
	case LUA_VNUMINT:
		return snprintf(text, size, LUA_INTEGER_FMT, ivalue(value));
	case LUA_VNUMFLT: {
		int length = snprintf(text, size, LUA_NUMBER_FMT, fltvalue(value));

		return length + (text[strspn(text, "-0123456789")]
					 ? 0
					 : snprintf(text + length, size - length, ".0"));
	}
	case LUA_VSHRSTR:
	case LUA_VLNGSTR:
		return print_string(getstr(tsvalue(value)), tsslen(tsvalue(value)), text, size);
	default:
		if (ttisnil(value))
			return snprintf(text, size, "nil");
		return snprintf(text, size, "%s", ttypename(ttype(value)));
	}
}

/* The frame's registers. Lua clears the part of a stack that is not in use whenever it collects
 * garbage, so a register that is not live holds nil or an object that still exists. */
static int value(void *context, unsigned index, char *text, size_t size)
{
	lua_State *L = context;
	const Proto *proto = ci_func(L->ci)->p;

	if (index >= proto->maxstacksize)
		return -1;
	return print_value(s2v(SLOT(L->ci->func) + 1 + index), text, size);
}

VMSCOPE_DEFINE(.name = "lua",
	       .version = LUA_VERSION_MAJOR "." LUA_VERSION_MINOR "." LUA_VERSION_RELEASE,
	       .op_names = opnames, .op_count = NUM_OPCODES, .describe = describe, .stack = stack,
	       .value = value, .first_offset = 1);
