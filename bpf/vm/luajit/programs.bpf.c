/* LuaJIT: sampled stacks and opcodes, and the exits of its traces. */
#include "bpf/vm/luajit/walk.h"
#include "bpf/vm/luajit/operands.h"

static __always_inline __u64 op_before(__u64 next)
{
	__u8 op;

	return next && peek(&op, next - INSTRUCTION_BYTES) && op < vm.opcodes ? LABEL(op) : 0;
}

static __always_inline enum tier current_tier(struct work *w)
{
	return walk_of(w)->trace_base ? TIER_COMPILED : TIER_INTERPRETED;
}

/* Its label, or 0. */
static __always_inline __u64 current_op(struct work *w, __u32 *place)
{
	const struct function *function = &walk_of(w)->function;

	if (walk_of(w)->trace_base)
		return LABEL(vm.opcodes);
	if (function->pc == NO_PC)
		return LABEL(vm.opcodes + 1);
	*place = function->pc;
	return op_before(function->code + (function->pc + 1ULL) * INSTRUCTION_BYTES);
}

#include "bpf/vm/lua/samplers.h"

/* Where the exit handler calls lj_trace_exit(). It has moved the trace's base into the state. */
PROBE(on_trace_exit)
{
	const struct thread_ref *thread = thread_at_probe(w, ctx, 0);
	__u64 global = LUAJIT_DISPATCH(&thread->regs) - vm.global.dispatch;
	struct walk *walk = walk_of(w);
	struct count_key key = { 0 };

	walk_enter(walk, peek_word(global + vm.global.cur_L));
	walk->trace_base = peek_word(walk->state + vm.layout.state.base);
	stack_begin(w);
	if (!begin_at_snapshot(w, trace_numbered(walk, peek_u32(global + vm.global.parent)),
			       peek_u32(global + vm.global.exitno))) {
		lose(LOSS_READ_FAILED, 1);
		return;
	}
	key.op = op_before(walk->next) ?: LABEL(vm.opcodes + 1);
	key.operands = READS_OPERANDS ? operands_met(w) : 0;
	walk_frames(w);
	tally_stack(w, &key, 1);
}
