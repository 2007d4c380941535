/* Finds what a call instruction calls its callee, as Lua's debug library does: a local variable's
 * name, or else that of the field, upvalue or global that was last loaded into its register. */
#pragma once

#include "bpf/vm/lua/abi.h"
#include "bpf/vm/lua/function.h"

VM_CONFIG(struct lua_config);

#define MAX_HOPS 4 /* from one register to another */

struct naming {
	struct name name;
	__u64 locals;
	__u32 reg, pc;	    /* what is looked for, and before where */
	__u32 at, live;	    /* the next instruction, and how many locals are to pass */
	__u32 setter, join; /* the last that set it, or NO_PC; and how far a jump leads */
	__u32 in_closure, is_key;
};

/* The walker defines these. */
static __always_inline struct naming *naming_of(struct work *w);
static __always_inline struct function *caller_of(struct work *w);

#define OPCODE(instruction) (((instruction) & ((1 << (vm.layout.op_bits & 7)) - 1)) % LUA_OPCODES)
#define OPERAND(instruction, name) ((instruction) >> (vm.layout.name & 31))
#define OPERAND_A(instruction) (OPERAND(instruction, a) & 0xff)
#define OPERAND_B(instruction) (OPERAND(instruction, b) & ((1 << (vm.layout.b_bits & 15)) - 1))
#define OPERAND_C(instruction) (OPERAND(instruction, c) & 0xff)

static __always_inline __u64 string_text(__u64 string)
{
	return string ? string + vm.layout.string_text : 0;
}

static long find_local(__u32 index, struct work **context)
{
	struct naming *naming = naming_of(*context);
	__u64 local = naming->locals + (__u64)index * vm.layout.local.size;

	if (peek_u32(local + vm.layout.local.startpc) > naming->pc)
		return 1;
	if (peek_u32(local + vm.layout.local.endpc) <= naming->pc || naming->live--)
		return 0;
	naming->name.text = string_text(peek_word(local));
	return 1;
}

static __always_inline bool sets_register(__u32 instruction, __u32 reg)
{
	__u32 a = OPERAND_A(instruction), b = OPERAND_B(instruction);

	switch (vm.ops[OPCODE(instruction)].sets) {
	case LUA_SETS_A:
	case LUA_SETS_CLOSURE:
		return reg == a;
	case LUA_SETS_A_TO_B:
		return a <= reg && reg <= b;
	case LUA_SETS_A_AND_B_MORE:
		return a <= reg && reg <= a + b;
	case LUA_SETS_FROM_A:
		return reg >= a;
	case LUA_SETS_FROM_A_PLUS_2:
		return reg >= a + 2;
	default:
		return false;
	}
}

/* An instruction that a jump passes over may not have run, so it gives no name. */
static long find_setter(__u32 index, struct work **context)
{
	struct naming *naming = naming_of(*context);
	__u32 at = naming->at++, instruction, target;
	__u8 sets, gives;

	if (at >= naming->pc)
		return 1;
	instruction = instruction_at(caller_of(*context), at);
	sets = vm.ops[OPCODE(instruction)].sets;
	gives = vm.ops[OPCODE(instruction)].gives;
	if (naming->in_closure && !OPERAND_A(instruction) &&
	    (gives == LUA_GIVES_REGISTER || gives == LUA_GIVES_UPVALUE))
		return 0;
	naming->in_closure = sets == LUA_SETS_CLOSURE;
	target = at + 1 + OPERAND(instruction, jump) - vm.layout.jump_bias;
	if (sets == LUA_SETS_PC && target <= naming->pc && target > naming->join)
		naming->join = target;
	if (sets_register(instruction, naming->reg))
		naming->setter = at < naming->join ? NO_PC : at;
	return 0;
}

static __always_inline __u64 constant_text(const struct function *function, __u64 index)
{
	__u64 value = peek_word(function->proto + vm.layout.proto.k) + index * vm.layout.value.size;

	if ((peek_u8(value + vm.layout.value.tt) & 0xf) != vm.layout.string_tag)
		return 0;
	return string_text(peek_word(value));
}

/* True if the name is that of another register, which is to be looked for next. */
static __always_inline bool name_from_setter(struct naming *naming, const struct function *caller)
{
	__u32 instruction = instruction_at(caller, naming->setter);
	__u8 gives = vm.ops[OPCODE(instruction)].gives;
	struct name *name = &naming->name;

	if (gives == LUA_GIVES_EITHER_KEY)
		gives = instruction & vm.layout.constant_key ? LUA_GIVES_CONSTANT_KEY
							     : LUA_GIVES_REGISTER_KEY;
	naming->pc = naming->setter;
	naming->reg = gives == LUA_GIVES_REGISTER ? OPERAND_B(instruction) : OPERAND_C(instruction);
	if (gives == LUA_GIVES_REGISTER)
		return naming->reg < OPERAND_A(instruction);
	if (naming->is_key && gives != LUA_GIVES_CONSTANT)
		return false;
	if (gives != LUA_GIVES_NONE && gives != LUA_GIVES_CONSTANT)
		name->word =
			gives == LUA_GIVES_INTEGER_KEY ? LUA_WORD_INTEGER_KEY : LUA_WORD_UNKNOWN;
	if (gives == LUA_GIVES_CONSTANT || gives == LUA_GIVES_GLOBAL)
		name->text = constant_text(caller, OPERAND(instruction, bx));
	else if (gives == LUA_GIVES_CONSTANT_KEY)
		name->text = constant_text(caller, OPERAND_C(instruction));
	else if (gives == LUA_GIVES_UPVALUE)
		name->text = string_text(
			peek_word(peek_word(caller->proto + vm.layout.proto.upvalues) +
				  (__u64)OPERAND_B(instruction) * vm.layout.upvalue_size));
	return naming->is_key = gives == LUA_GIVES_REGISTER_KEY;
}

/* True if there is another register to look for. */
__noinline int name_register(struct work *w)
{
	struct work *context = w;
	struct function *caller;
	struct naming *naming;
	__u32 locals;

	if (!w)
		return false;
	caller = caller_of(w);
	naming = naming_of(w);
	naming->locals = peek_word(caller->proto + vm.layout.proto.locvars);
	naming->live = naming->reg;
	locals = peek_u32(caller->proto + vm.layout.proto.sizelocvars);
	bpf_loop(locals < MAX_NAMING_STEPS ? locals : MAX_NAMING_STEPS, find_local, &context, 0);
	if (naming->name.text) {
		/* A variable that holds a key is not what the function is called. */
		naming->name.text = naming->is_key ? 0 : naming->name.text;
		return false;
	}
	naming->at = naming->pc > MAX_NAMING_STEPS ? naming->pc - MAX_NAMING_STEPS : 0;
	naming->setter = NO_PC;
	naming->join = naming->in_closure = 0;
	bpf_loop(MAX_NAMING_STEPS, find_setter, &context, 0);
	return naming->setter != NO_PC && name_from_setter(naming, caller);
}

/* Fills in naming_of(w)->name, which starts empty, from the caller's instruction. */
static __always_inline void name_callee(struct work *w)
{
	struct naming *naming = naming_of(w);
	__u32 instruction = instruction_at(caller_of(w), caller_of(w)->pc);
	__u8 calls = vm.ops[OPCODE(instruction)].calls;

	if (calls != LUA_CALLS_REGISTER) {
		naming->name.word = calls == LUA_CALLS_OWN_EVENT
					    ? LUA_WORD_EVENTS + OPERAND_C(instruction)
					    : calls;
		return;
	}
	naming->reg = OPERAND_A(instruction);
	naming->pc = caller_of(w)->pc;
	naming->is_key = false;
	for (int hop = 0; hop < MAX_HOPS && name_register(w); hop++)
		;
}
