/* Reads the types of what the instruction at an exit's snapshot is about to work on. The stack has
 * not been restored yet, so a slot that the trace has changed has its type in the IR. */
#pragma once

#include "bpf/core/operands.h"
#include "bpf/vm/luajit/naming.h"

#define OPERAND_B(instruction) ((instruction) >> 24)
#define UNKNOWN_KIND 0xff

static long find_type(__u32 index, struct work **context)
{
	struct walk *walk = walk_of(*context);
	__u32 entry = peek_u32(walk->entries + index * sizeof(entry));

	if (ENTRY_SLOT(entry) == walk->slot)
		walk->found = 1 + (peek_u8(walk->ir + ENTRY_REF(entry) * SLOT + vm.layout.ir_type) &
				   vm.layout.ir_type_mask);
	return ENTRY_SLOT(entry) >= walk->slot;
}

__noinline int add_slot(struct work *w, __u32 slot)
{
	struct work *context = w;
	struct walk *walk;
	__u64 address, kind;

	if (!w)
		return 0;
	walk = walk_of(w);
	address = walk->base + slot * SLOT;
	walk->slot = (address - FUNCTION_OF(walk->trace_base)) / SLOT;
	walk->found = 0;
	bpf_loop(walk->entry_count & 0xff, find_type, &context, 0);
	kind = ONCE(walk->found) ?: 1 + (~peek_word(address) >> POINTER_BITS);
	if (!walk->found && walk->base > walk->trace_base)
		operand_add(w, UNKNOWN_KIND);
	else
		operand_add(w, kind <= LUAJIT_NUMBER_TYPE ? kind : LUAJIT_NUMBER_TYPE + 1);
	return 0;
}

__noinline int add_operand(struct work *w, __u32 instruction, __u32 operand)
{
	__u64 name;

	if (!w || !operand)
		return 0;
	if (operand <= LUAJIT_SLOT_D)
		return add_slot(w, operand == LUAJIT_SLOT_A   ? OPERAND_A(instruction)
				   : operand == LUAJIT_SLOT_B ? OPERAND_B(instruction)
				   : operand == LUAJIT_SLOT_C ? OPERAND_C(instruction)
							      : OPERAND_D(instruction));
	if (operand != LUAJIT_FIELD) {
		operand_add(w, 1 + (operand == LUAJIT_NUMBER ? LUAJIT_NUMBER_TYPE
							     : LUAJIT_STRING_TYPE));
		return 0;
	}
	name = constant_text(walk_of(w)->caller.proto, OPERAND_C(instruction));
	operand_set_member(w, name, 0, mix(name, peek_u32(name)));
	return 0;
}

/* After begin_at_snapshot(). */
static __always_inline __u64 operands_met(struct work *w)
{
	__u32 instruction = peek_u32(walk_of(w)->next - INSTRUCTION_BYTES);

	if (!walk_of(w)->caller.proto)
		return 0;
	operands_begin(w);
	for (int i = 0; i < MAX_OPERANDS; i++)
		add_operand(w, instruction, vm.ops[OPCODE(instruction)].operands[i]);
	return operands_id(w);
}
