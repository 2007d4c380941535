/* Lua 5.1 to 5.4: sampled stacks and opcodes. */
#include "bpf/vm/lua/walk.h"

static __always_inline enum tier current_tier(struct work *w)
{
	return TIER_UNKNOWN;
}

/* Its label, or 0. luac counts instructions from 1. */
static __always_inline __u64 current_op(struct work *w, __u32 *place)
{
	struct function *function = &walk_of(w)->function;
	__u32 op = OPCODE(instruction_at(function, function->pc));

	/* Arithmetic moves the pc past its fallback before it stores its result. */
	if (op < LUA_OPCODES && vm.ops[op].is_fallback)
		op = OPCODE(instruction_at(function, --function->pc));
	*place = function->pc + 1;
	return op < vm.opcodes ? LABEL(op) : 0;
}

#include "bpf/vm/lua/samplers.h"
