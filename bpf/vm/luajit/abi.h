/* What the walker of LuaJIT 2.1 needs to know of a build with 64-bit references (GC64). */
#pragma once

#include "bpf/vm/lua/names.h"

#define LUAJIT_HELPER_CALLS 64

struct luajit_layout {
	struct {
		__u16 gct, glref, base, stack, maxstack, cframe;
	} state;
	struct {
		__u16 gct, pc;
	} function;
	struct {
		__u16 size, sizebc, k, chunkname, firstline, numline, lineinfo, uvinfo, varinfo;
	} proto;
	struct {
		__u16 ir, snap, nsnap, snapmap, mcode, szmcode;
	} trace;
	struct {
		__u16 size, mapofs, mcofs, nent;
	} snapshot;
	__u16 string_size, cframe_pc, ref_bias, fixed_names;
	__u8 thread_type, function_type;
	__u8 ir_type, ir_type_mask;
	/* Opcodes. Those from `funcf` on are the first of a function, and from `funcc` on of a
	 * builtin.
	 */
	__u8 funcf, funcc, mov, gget, tgets, uget, knil, iterc;
};

/* What an opcode does with its operand A. */
enum luajit_mode {
	LUAJIT_READS,
	LUAJIT_SETS_A,
	LUAJIT_SETS_FROM_A
};

/* Where an instruction has a value that it works on. */
enum luajit_operand {
	LUAJIT_NO_OPERAND,
	LUAJIT_SLOT_A,
	LUAJIT_SLOT_B,
	LUAJIT_SLOT_C,
	LUAJIT_SLOT_D,
	LUAJIT_NUMBER, /* these two are constants */
	LUAJIT_STRING,
	LUAJIT_FIELD, /* a constant string that is a table's key */
};

/* An operand's kind is its type plus one. The stack's tags and the IR number types alike, and from
 * this one on all are numbers. */
#define LUAJIT_NUMBER_TYPE 13
#define LUAJIT_STRING_TYPE 4

struct luajit_config {
	struct lua_words words;
	struct luajit_layout layout;
	struct {
		__u8 mode, calls, operands[3];
	} ops[LUA_OPCODES];
	__u32 opcodes; /* the label after them is that of compiled code */

	/* From the start of global_State. Forks move these, so they are read from the VM's code. */
	struct {
		__u32 dispatch, vmstate, cur_L, jit_base, traces, parent, exitno;
	} global;
	__u64 interpreter;
	__u32 interpreter_size;
	/* Where helpers return to for which the interpreter keeps its base in RB, and saves
	 * nothing. */
	__u32 light_calls[LUAJIT_HELPER_CALLS];
};
