/* HotSpot: deoptimisations, and sampled stacks. */
#include "bpf/vm/hotspot/walk.h"
#include "bpf/core/sample.h"

/* A request that is not negative is the constant-pool index of a class to load. */
static __always_inline __u32 trap_reason(__s32 request)
{
	if (request >= 0)
		return vm.layout.unloaded_reason;
	return (__u32)~request >> vm.layout.reason_shift & ((1U << vm.layout.reason_bits) - 1);
}

/* Both sites are functions that a stub calls straight from the compiled frame. */
PROBE(on_deopt)
{
	struct walk *walk = walk_of(w);
	struct count_key key = { 0 };
	__u8 opcode;

	walk_begin_called(w, thread_at_probe(w, ctx, 0));
	stack_begin(w);
	walk_frames(w);
	if (!ONCE(w->stack.depth)) {
		lose(LOSS_READ_FAILED, 1);
		return;
	}
	if (peek(&opcode, walk->bytecode))
		key.op = LABEL(opcode);
	key.native = walk->native;
	key.detail = LABEL(site_value(ctx) == HOTSPOT_LAZY ? vm.lazy_reason
							   : trap_reason(REGS_ARG2(ctx)));
	tally_stack(w, &key, 1);
}

/* Where a walk starts is partly a guess, which the first frame at a described place confirms. If it
 * fails after that, as at the frames that a virtual thread has left in the heap, the inner ones
 * are true. */
SAMPLER(sample_stack)
{
	const struct thread_ref *thread = thread_at_tick(w);
	struct count_key key = { 0 };
	enum stack_end end;

	stack_begin(w);
	if (settings.native)
		stack_push(w, REGS_PC(&thread->regs), FRAME_NATIVE);
	end = walk_stack(w, thread);
	if (end == STACK_FAILED && !ONCE(walk_of(w)->exact))
		lose(LOSS_READ_FAILED, w->weight);
	else if (end == STACK_WHOLE && w->stack.depth == settings.native)
		cut(CUT_NO_GUEST_FRAME, w->weight);
	else
		tally_stack(w, &key, w->weight);
}
