/* Reads the types of what an exit's instruction is about to work on. The kind of one that is no
 * object is its zval's type plus one. */
#pragma once

#include "bpf/core/operands.h"
#include "bpf/vm/php/function.h"

static __always_inline __u8 type_of(__u64 zval)
{
	return peek_word(zval + vm.layout.zval_type);
}

__noinline int add_operand(struct work *w, __u64 zval)
{
	__u8 type = type_of(zval);
	__u64 name;

	if (!w)
		return 0;
	if (type == vm.layout.type.indirect)
		type = type_of(zval = peek_word(zval));
	if (type == vm.layout.type.reference)
		type = type_of(zval = peek_word(zval) + vm.layout.referred);
	if (type != vm.layout.type.object) {
		operand_add(w, type + 1);
		return 0;
	}
	name = peek_word(peek_word(peek_word(zval) + vm.layout.object_class) +
			 vm.layout.class_name);
	operand_add_named(w, name + vm.layout.string.val, 0, string_identity(w, name));
	return 0;
}

/* A constant lies at a distance from its instruction, and anything else from the frame. */
static __always_inline __u64 zval_of(__u64 frame, __u64 opline, __u8 type, __s32 distance)
{
	return (type == vm.layout.is_const ? opline : frame) + distance;
}

/* For the innermost frame, of a walk that has begun. */
__noinline __u64 operands_met(struct work *w)
{
	__u64 frame, opline, second;
	struct php_walk *walk;
	__u8 takes, type;

	if (!w)
		return 0;
	walk = walk_of(w);
	frame = walk->next;
	opline = peek_word(frame + vm.layout.frame.opline);
	if (!read_opline(walk, opline) || !(takes = vm.takes[field(walk, op, __u8, opcode)]))
		return 0;
	operands_begin(w);
	type = field(walk, op, __u8, op1_type);
	if (type != vm.layout.is_unused)
		add_operand(w, zval_of(frame, opline, type, field(walk, op, __s32, op1)));
	else if (takes == PHP_TAKES_MEMBER)
		add_operand(w, frame + vm.layout.frame.This);
	type = field(walk, op, __u8, op2_type);
	second = zval_of(frame, opline, type, field(walk, op, __s32, op2));
	if (takes == PHP_TAKES_FIRST || type == vm.layout.is_unused)
		return operands_id(w);
	if (takes == PHP_TAKES_MEMBER && type_of(second) == vm.layout.type.string)
		operand_set_member(w, peek_word(second) + vm.layout.string.val, 0,
				   string_identity(w, peek_word(second)));
	else
		add_operand(w, second);
	return operands_id(w);
}
