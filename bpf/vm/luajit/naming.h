/* Finds what a call instruction calls its callee, as LuaJIT's debug library does: a local
 * variable's name, or else that of the field, upvalue or global that was last loaded into its slot.
 */
#pragma once

#include "bpf/vm/luajit/frame.h"

#define MAX_HOPS 4 /* from one slot to another */
#define MAX_NAME_BYTES 256
#define ITERATOR_SLOTS 3 /* ITERC copies the iterator from so far below */

/* The start of the text after the one at `text`. */
static __always_inline __u64 after_text(struct work *w, __u64 text)
{
	long size = bpf_probe_read_user_str(w->piece.bytes, MAX_NAME_BYTES, (const void *)text);

	return size > 0 ? text + size : 0;
}

/* Reads a ULEB128 of up to three bytes, which is enough for any function. */
static __always_inline __u32 take_number(__u64 *at)
{
	__u32 bytes = peek_u32(*at), more = bytes >> 7 & 1, most = more & bytes >> 15;

	*at += 1 + more + most;
	return (bytes & 0x7f) | more * (bytes >> 1 & 0x7f << 7) | most * (bytes >> 2 & 0x7f << 14);
}

/* A variable is its name or the number of a fixed one, its start after the last one's, and its
 * span.
 */
static long find_variable(__u32 index, struct work **context)
{
	struct walk *walk = walk_of(*context);
	__u64 name = walk->at;
	__u8 first = peek_u8(name);

	if (!first)
		return 1;
	walk->at = first < vm.layout.fixed_names ? name + 1 : after_text(*context, name);
	walk->start += take_number(&walk->at);
	if (walk->start > walk->pc)
		return 1;
	if (walk->start + take_number(&walk->at) <= walk->pc || walk->found--)
		return 0;
	walk->name = first < vm.layout.fixed_names ? (struct name){ .word = LUA_WORD_ITERATOR }
						   : (struct name){ .text = name };
	return 1;
}

/* Leaves the instruction that set the slot in walk->found, or -1 if it gives no name. */
static long find_setter(__u32 index, struct work **context)
{
	struct walk *walk = walk_of(*context);
	__u32 instruction, a;
	__u8 mode;

	if (walk->pc-- <= 1)
		return 1;
	instruction = instruction_at(&walk->caller, walk->pc);
	a = OPERAND_A(instruction);
	mode = vm.ops[OPCODE(instruction)].mode;
	if (mode == LUAJIT_SETS_FROM_A)
		return walk->slot >= a && (OPCODE(instruction) != vm.layout.knil ||
					   walk->slot <= OPERAND_D(instruction));
	if (mode != LUAJIT_SETS_A || a != walk->slot)
		return 0;
	walk->found = instruction;
	return 1;
}

static long skip_text(__u32 index, struct work **context)
{
	struct walk *walk = walk_of(*context);

	walk->name.text = after_text(*context, walk->name.text);
	return !walk->name.text;
}

/* Objects lie below the pointer to the constants. */
static __always_inline __u64 constant_text(__u64 proto, __u64 index)
{
	__u64 string = peek_word(peek_word(proto + vm.layout.proto.k) - (index + 1) * SLOT);

	return string ? string + vm.layout.string_size : 0;
}

/* True if the name is that of another slot, which is to be looked for next. */
__noinline int name_slot(struct work *w)
{
	struct work *context = w;
	__u32 instruction, op;
	struct walk *walk;
	__u64 proto;

	if (!w)
		return false;
	walk = walk_of(w);
	proto = walk->caller.proto;
	walk->at = peek_word(proto + vm.layout.proto.varinfo);
	walk->found = walk->slot;
	walk->start = 0;
	bpf_loop(MAX_NAMING_STEPS, find_variable, &context, 0);
	if (walk->name.text || walk->name.word)
		return false;
	walk->found = -1;
	bpf_loop(MAX_NAMING_STEPS, find_setter, &context, 0);
	instruction = walk->found;
	op = instruction & 0xff;
	walk->slot = OPERAND_D(instruction);
	if (op == vm.layout.gget || op == vm.layout.tgets)
		walk->name.text = constant_text(
			proto, op == vm.layout.gget ? walk->slot : OPERAND_C(instruction));
	if (op == vm.layout.uget) {
		walk->name.text = peek_word(proto + vm.layout.proto.uvinfo);
		bpf_loop(walk->slot & 0xff, skip_text, &context, 0);
	}
	return op == vm.layout.mov;
}

/* Fills in walk->name, which starts empty, from the caller's instruction. */
static __always_inline void name_callee(struct work *w)
{
	struct walk *walk = walk_of(w);
	__u32 instruction = instruction_at(&walk->caller, walk->caller.pc);
	__u8 calls = vm.ops[OPCODE(instruction)].calls;

	if (calls != LUA_CALLS_REGISTER) {
		walk->name.word = calls;
		return;
	}
	walk->pc = walk->caller.pc;
	walk->slot = OPERAND_A(instruction) -
		     (OPCODE(instruction) == vm.layout.iterc ? ITERATOR_SLOTS : 0);
	for (int hop = 0; hop < MAX_HOPS && name_slot(w); hop++)
		;
}
