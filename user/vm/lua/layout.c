/* Makes the walker's config from a release's table, and checks it against the binary. */
#include <fnmatch.h>
#include <string.h>

#include "arch/eval.h"
#include "vm/lua/lua.h"

#define MAX_CHECK_STEPS 48
#define ANY_RELEASE 0, 599

#define FIELD(member, names) LAYOUT_FIELD(struct lua_config, layout.member, names)
#define OPTIONAL(member, names) LAYOUT_OPTIONAL(struct lua_config, layout.member, names)

static const struct layout_field fields[] = {
	FIELD(state.tt, "lua_State.tt"),
	FIELD(state.status, "lua_State.status"),
	FIELD(state.l_G, "lua_State.l_G"),
	FIELD(state.ci, "lua_State.ci"),
	FIELD(state.errorJmp, "lua_State.errorJmp"),
	OPTIONAL(state.base_ci, "lua_State.base_ci"),
	OPTIONAL(state.savedpc, "lua_State.savedpc"),
	FIELD(mainthread, "global_State.mainthread"),
	FIELD(call.size, "sizeof(CallInfo)"),
	FIELD(call.func, "CallInfo.func"),
	OPTIONAL(call.previous, "CallInfo.previous"),
	FIELD(call.savedpc, "CallInfo.u.l.savedpc|CallInfo.savedpc"),
	FIELD(call.callstatus, "CallInfo.callstatus|CallInfo.tailcalls"),
	OPTIONAL(call.tail, "CIST_TAIL"),
	OPTIONAL(call.hooked, "CIST_HOOKED"),
	OPTIONAL(call.finalizing, "CIST_FIN"),
	FIELD(value.size, "sizeof(TValue)"),
	FIELD(value.tt, "TValue.tt_|TValue.tt"),
	FIELD(closure.p, "LClosure.p"),
	FIELD(closure.f, "CClosure.f"),
	OPTIONAL(closure.isC, "CClosure.isC"),
	FIELD(proto.code, "Proto.code"),
	FIELD(proto.sizecode, "Proto.sizecode"),
	FIELD(proto.k, "Proto.k"),
	FIELD(proto.source, "Proto.source"),
	FIELD(proto.linedefined, "Proto.linedefined"),
	FIELD(proto.lineinfo, "Proto.lineinfo"),
	FIELD(proto.locvars, "Proto.locvars"),
	FIELD(proto.sizelocvars, "Proto.sizelocvars"),
	FIELD(proto.upvalues, "Proto.upvalues"),
	OPTIONAL(proto.abslineinfo, "Proto.abslineinfo"),
	OPTIONAL(proto.sizeabslineinfo, "Proto.sizeabslineinfo"),
	FIELD(local.size, "sizeof(LocVar)"),
	FIELD(local.startpc, "LocVar.startpc"),
	FIELD(local.endpc, "LocVar.endpc"),
	FIELD(upvalue_size, "sizeof_upvalue"),
	FIELD(string_text, "getstr"),
	FIELD(thread_tag, "LUA_TTHREAD"),
	FIELD(function_tag, "LUA_TFUNCTION"),
	FIELD(string_tag, "LUA_TSTRING"),
	FIELD(op_bits, "SIZE_OP"),
	FIELD(a, "POS_A"),
	FIELD(b, "POS_B"),
	FIELD(b_bits, "SIZE_B"),
	FIELD(c, "POS_C"),
	FIELD(bx, "POS_Bx"),
	FIELD(jump, "POS_sJ|POS_Bx"),
	FIELD(jump_bias, "OFFSET_sJ|MAXARG_sBx"),
	FIELD(constant_key, "constant_key"),
	LAYOUT_FIELD(struct lua_config, opcodes, "NUM_OPCODES"),
};

/* What ldebug.c knows of opcodes, beyond the table. The first row that fits counts. */
static const struct meaning {
	const char *ops;
	unsigned first, last; /* releases */
	uint8_t sets, gives, calls;
	const char *event;
} meanings[] = {
	{ "MOVE", ANY_RELEASE, .gives = LUA_GIVES_REGISTER },
	{ "GETUPVAL", ANY_RELEASE, .gives = LUA_GIVES_UPVALUE },
	{ "GETGLOBAL", ANY_RELEASE, .gives = LUA_GIVES_GLOBAL },
	{ "LOADK", 502, 599, .gives = LUA_GIVES_CONSTANT },
	{ "@(GETTABUP|GETFIELD)", 504, 599, .gives = LUA_GIVES_CONSTANT_KEY, .event = "INDEX" },
	{ "GETTABLE", 504, 599, .gives = LUA_GIVES_REGISTER_KEY, .event = "INDEX" },
	{ "@(GETTABUP|GETTABLE|SELF)", ANY_RELEASE, .gives = LUA_GIVES_EITHER_KEY,
	  .event = "INDEX" },
	{ "GETI", ANY_RELEASE, .gives = LUA_GIVES_INTEGER_KEY, .event = "INDEX" },
	{ "SET@(TABUP|TABLE|I|FIELD)", ANY_RELEASE, .event = "NEWINDEX" },
	{ "[LG]TI", ANY_RELEASE, .event = "LT" },
	{ "[LG]EI", ANY_RELEASE, .event = "LE" },
	{ "RETURN", ANY_RELEASE, .event = "CLOSE" },
	{ "MMBIN*", ANY_RELEASE, .calls = LUA_CALLS_OWN_EVENT },
	{ "?(TAIL)CALL", ANY_RELEASE, LUA_SETS_FROM_A, .calls = LUA_CALLS_REGISTER },
	{ "TFORCALL", ANY_RELEASE, LUA_SETS_FROM_A_PLUS_2, .calls = LUA_WORD_ITERATOR },
	{ "TFORLOOP", 501, 501, LUA_SETS_FROM_A_PLUS_2, .calls = LUA_CALLS_REGISTER },
	{ "LOADNIL", 501, 501, .sets = LUA_SETS_A_TO_B },
	{ "LOADNIL", ANY_RELEASE, .sets = LUA_SETS_A_AND_B_MORE },
	{ "CLOSURE", 501, 501, .sets = LUA_SETS_CLOSURE },
	{ "JMP", ANY_RELEASE, .sets = LUA_SETS_PC },
	{ "*", ANY_RELEASE, .event = NULL },
};

static void explain_op(const struct layout_table *table, unsigned release, const char *name,
		       typeof(*((struct lua_config *)0)->ops) *op)
{
	const struct meaning *meaning = meanings;
	uint64_t sets_a = 0, event;

	while (release < meaning->first || release > meaning->last ||
	       fnmatch(meaning->ops, name, FNM_EXTMATCH))
		meaning++;
	lua_row(table, "testAMode:", name, &sets_a);
	op->sets = meaning->sets ?: sets_a ? LUA_SETS_A : LUA_SETS_NONE;
	op->gives = meaning->gives;
	op->calls = meaning->calls;
	if (lua_row(table, "TM_", meaning->event ?: name, &event))
		op->calls = LUA_WORD_EVENTS + event;
}

bool lua_layout_fill(const struct layout_table *table, struct lua_config *config)
{
	unsigned release = 500 + strtoul(table->release + strlen("5."), NULL, 10) % 100;

	config->layout.call.tail = 1;
	if (layout_fill(table, fields, ARRAY_SIZE(fields), config) || config->opcodes > LUA_OPCODES)
		return false;
	lua_fill_words(table, "TM_", release >= 504 ? "" : "__", &config->words);
	for (unsigned op = 0; op < config->opcodes; op++) {
		const char *name = lua_row_name(table, "OP_", op);

		if (!name)
			return false;
		explain_op(table, release, name, &config->ops[op]);
		config->ops[op].is_fallback = !fnmatch("MMBIN*", name, 0);
	}
	return true;
}

/* Whether a function reads L->first, or with `second` L->first->second. */
static bool reads_state(struct binary *bin, uint64_t function, uint64_t first,
			const uint16_t *second)
{
	struct eval *eval = eval_open(bin, function, EVAL_EACH_ONCE, MAX_CHECK_STEPS);
	const struct insn *insn;
	bool reads = false;

	while (!reads && (insn = eval_next(eval))) {
		struct value field = *eval_operand(
			eval, insn->with.kind == OPERAND_MEMORY ? &insn->with : &insn->from);
		uint64_t offset;

		if (second && (!value_is_field(&field, &field, &offset) || offset != *second))
			continue;
		reads = value_is_field(&field, &field, &offset) && offset == first &&
			value_is_start(&field, convention.arguments[0]);
	}
	eval_close(eval);
	return reads;
}

/* No state can be found from outside a thread, but these functions show where its members are. */
const char *lua_layout_check(struct binary *bin, const struct lua_layout *layout, bool *checked)
{
	const struct {
		const char *function;
		uint64_t first;
		const uint16_t *second;
	} checks[] = {
		{ "lua_status", layout->state.status, NULL },
		{ "lua_pushthread", layout->state.l_G, &layout->mainthread },
		{ "lua_getstack", layout->state.ci, NULL },
	};
	struct symbol symbol;

	*checked = true;
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
		if (!binary_symbol(bin, checks[i].function, &symbol))
			*checked = false;
		else if (!reads_state(bin, symbol.address, checks[i].first, checks[i].second))
			return checks[i].function;
	return NULL;
}
