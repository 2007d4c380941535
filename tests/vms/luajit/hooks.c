/* The SDK's callbacks for LuaJIT. add-hooks includes this file in lj_trace.c. */
#include "luajit.h"

#include "vmscope.h"

/* The context of the callbacks. */
struct exit_place {
	lua_State *L;
	const BCIns *pc; /* where the interpreter goes on */
};

static const void *code_of(cTValue *frame)
{
	GCfunc *function = frame_func(frame);

	return isluafunc(function) ? (const void *)funcproto(function) : (const void *)function;
}

/* Moves to the caller's frame, past those that are only bookkeeping. */
static cTValue *caller_of(lua_State *L, cTValue *frame)
{
	if (frame_isvarg(frame))
		frame = frame_prevd(frame);
	return frame_islua(frame) ? frame_prevl(frame) : frame_prevd(frame);
}

#define each_frame(frame, L)                                                     \
	for (cTValue *frame = (L)->base - 1; frame > tvref((L)->stack) + LJ_FR2; \
	     frame = caller_of(L, frame))                                        \
		if (frame_gc(frame) != obj2gco(L))

static void describe(void *context, const void *code, struct vmscope_name *name)
{
	lua_State *L = ((struct exit_place *)context)->L;

	/* Lua functions have no names: use what a caller calls it. */
	each_frame(frame, L)
	{
		if (code_of(frame) != code)
			continue;
		name->builtin = !isluafunc(frame_func(frame));
		if (lj_debug_funcname(L, frame, &name->name))
			break;
	}
	if (!name->builtin) {
		GCproto *proto = (GCproto *)code;

		lj_debug_shortname(name->scratch, proto_chunkname(proto), proto->firstline);
		name->file = *proto_chunknamestr(proto) == '@' ? proto_chunknamestr(proto) + 1
							       : name->scratch;
		name->line = proto->firstline;
		if (!proto->firstline)
			name->name = "main chunk";
	}
	if (!name->name)
		name->name = name->builtin ? "[C]" : "anonymous";
}

static unsigned stack(void *context, struct vmscope_frame *frames, unsigned max)
{
	const struct exit_place *place = context;
	const BCIns *pc = place->pc;
	unsigned depth = 0;

	each_frame(frame, place->L)
	{
		cTValue *link = frame_isvarg(frame) ? frame_prevd(frame) : frame;
		struct vmscope_frame found = { code_of(frame), 0, 0 };

		if (depth == max)
			break;
		if (pc && isluafunc(frame_func(frame))) {
			GCproto *proto = funcproto(frame_func(frame));

			found.line = lj_debug_line(proto, proto_bcpos(proto, pc));
		}
		frames[depth++] = found;
		pc = frame_islua(link)	  ? frame_pc(link) - 1
		     : frame_iscont(link) ? frame_contpc(link) - 1
					  : NULL;
	}
	return depth;
}

#define OP_NAME(name, a, b, c, metamethod) #name,
static const char *const op_names[] = { BCDEF(OP_NAME) };

VMSCOPE_DEFINE(.name = "luajit", .version = LUAJIT_VERSION + sizeof("LuaJIT"),
	       VMSCOPE_OPS(op_names), .describe = describe, .stack = stack,
	       .exit_note = "a hot exit gets a trace of its own, after 10 hits by default, and "
			    "then stops being counted");
