/* Describes what an exit's instruction met:
 *
 *	operands_begin(w);
 *	operand_add(w, kind);		or operand_add_named(w, name, size, identity)
 *	key.operands = operands_id(w);
 *
 * A name is an address in the target; with a size of 0 it ends at a NUL. */
#pragma once

#include "bpf/core/code.h"

/* The benchmark of operands builds a vmscope without them. */
#ifndef READS_OPERANDS
#define READS_OPERANDS 1
#endif

static __always_inline void operands_begin(struct work *w)
{
	__builtin_memset(&w->operands, 0, sizeof(w->operands));
}

static __always_inline void operand_name(struct work *w, __u64 place, __u64 name, __u32 size,
					 __u64 identity)
{
	barrier_var(place);
	if (place > MAX_OPERANDS)
		return;
	w->operands.names[place] = name;
	w->operands.sizes[place] = size;
	w->operands.hash = mix(w->operands.hash + place, identity);
}

static __always_inline void operand_add(struct work *w, __u8 kind)
{
	__u64 place = ONCE(w->operands.facts.count);

	barrier_var(place);
	if (place >= MAX_OPERANDS)
		return;
	w->operands.facts.kinds[place] = kind;
	w->operands.facts.count++;
	w->operands.hash = mix(w->operands.hash, kind);
}

static __always_inline void operand_add_named(struct work *w, __u64 name, __u32 size,
					      __u64 identity)
{
	operand_name(w, ONCE(w->operands.facts.count), name, size, identity);
	operand_add(w, 0);
}

static __always_inline void operand_set_member(struct work *w, __u64 name, __u32 size,
					       __u64 identity)
{
	operand_name(w, OPERAND_PART_MEMBER, name, size, identity);
}

/* 0 if there are none. */
__noinline __u64 operands_id(struct work *w)
{
	__u64 id;

	if (!w || !w->operands.facts.count)
		return 0;
	id = code_id(w->operands.hash);
	if (code_is_known(id))
		return id;
	for (int i = 0; i <= MAX_OPERANDS; i++)
		if (w->operands.sizes[i])
			code_send(w, id, i, w->operands.names[i], w->operands.sizes[i]);
		else
			code_send_string(w, id, i, w->operands.names[i]);
	code_send_value(w, id, OPERAND_PART_FACTS, w->operands.facts);
	code_commit(w, id);
	return id;
}
