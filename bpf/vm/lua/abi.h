/* What the walker of Lua 5.1 to 5.4 needs to know of a build. */
#pragma once

#include "bpf/vm/lua/names.h"

#define LUA_FETCH_RANGES 64

/* Which registers an opcode changes, as far as the search for a callee's name cares. */
enum lua_sets {
	LUA_SETS_NONE,
	LUA_SETS_A,
	LUA_SETS_A_TO_B,
	LUA_SETS_A_AND_B_MORE,
	LUA_SETS_FROM_A,
	LUA_SETS_FROM_A_PLUS_2,
	LUA_SETS_CLOSURE, /* A; in 5.1, what follows only looks like instructions that set 0 */
	LUA_SETS_PC,
};

/* Where the name of what an opcode loads is. */
enum lua_gives {
	LUA_GIVES_NONE,
	LUA_GIVES_REGISTER,
	LUA_GIVES_UPVALUE,
	LUA_GIVES_GLOBAL,
	LUA_GIVES_CONSTANT,
	LUA_GIVES_CONSTANT_KEY,
	LUA_GIVES_REGISTER_KEY,
	LUA_GIVES_EITHER_KEY,
	LUA_GIVES_INTEGER_KEY,
};

struct lua_layout {
	struct {
		__u16 tt, status, l_G, ci, errorJmp;
		__u16 base_ci, savedpc; /* in 5.1 only, where the CallInfos are an array */
	} state;
	__u16 mainthread;
	struct {
		__u16 size, func, previous, savedpc, callstatus;
		__u16 tail, hooked,
			finalizing; /* bits of callstatus; in 5.1 that counts tail calls */
	} call;
	struct {
		__u16 size, tt;
	} value;
	struct {
		__u16 p, f, isC; /* isC: in 5.1 only */
	} closure;
	struct {
		__u16 code, sizecode, k, source, linedefined, lineinfo, locvars, sizelocvars;
		__u16 upvalues, abslineinfo, sizeabslineinfo; /* the last two from 5.4 on */
	} proto;
	struct {
		__u16 size, startpc, endpc;
	} local;
	__u16 upvalue_size, string_text;
	__u8 thread_tag, function_tag, string_tag;
	/* An instruction's operands, by their lowest bits. */
	__u8 op_bits, a, b, b_bits, c, bx, jump;
	__u32 jump_bias, constant_key;
};

struct lua_config {
	struct lua_words words;
	struct lua_layout layout;
	struct {
		__u8 sets, gives, calls;
		__u8 is_fallback; /* of the arithmetic before it, which mostly skips it */
	} ops[LUA_OPCODES];
	__u32 opcodes;

	/* 5.1 and 5.4 keep the pc in a register of luaV_execute, and save it only now and then. */
	__u32 pc_register, interpreter_size; /* the size is 0 if the saved pc is all there is */
	__u64 interpreter;
	/* There the register points to the next instruction, which is about to be fetched. */
	struct {
		__u32 start, size;
	} fetches[LUA_FETCH_RANGES];
};
