/* PHP: sampled stacks and opcodes, and the trace exits of its JIT. */
#include "bpf/vm/php/walk.h"
#include "bpf/core/local.h"
#include "bpf/core/sample.h"

#define MAX_BUILTINS_INSIDE 256 /* frames that lie inside the innermost one of PHP code */

/* A stack that was caught in a switch has true inner frames, so it is kept, and marked. */
SAMPLER(sample_stack)
{
	const struct thread_ref *thread = thread_at_tick(w);
	struct count_key key = { 0 };
	enum stack_end end;

	stack_begin(w);
	if (settings.native)
		stack_push(w, REGS_PC(&thread->regs), FRAME_NATIVE);
	end = walk_stack(w, thread);
	if (end == STACK_FAILED && !walk_of(w)->ended_early)
		lose(LOSS_READ_FAILED, w->weight);
	else if (end == STACK_WHOLE && !walk_of(w)->frames)
		cut(CUT_NO_GUEST_FRAME, w->weight);
	else
		tally_stack(w, &key, w->weight);
}

struct frame_search {
	struct work *w;
	enum step step;
};

/* Stops at the innermost frame of PHP code: a builtin's time is that of the opcode that called it.
 */
static long find_php_frame(__u32 index, struct frame_search *search)
{
	search->step = next_frame(search->w);
	if (search->step == STEP_FRAME && is_builtin(walk_of(search->w)))
		search->step = STEP_HIDDEN;
	return search->step != STEP_HIDDEN;
}

SAMPLER(sample_op)
{
	struct count_key key = { .op = LABEL(vm.opcodes.count + PHP_UNKNOWN_OP) };
	struct frame_search search = { w, STEP_FAILED };
	struct php_walk *walk = walk_of(w);

	if (walk_begin(w, thread_at_tick(w)))
		bpf_loop(MAX_BUILTINS_INSIDE, find_php_frame, &search, 0);
	if (search.step != STEP_FRAME) {
		if (search.step == STEP_END)
			cut(CUT_NO_GUEST_FRAME, w->weight);
		else
			lose(LOSS_READ_FAILED, w->weight);
		return;
	}
	if (walk->in_jit_code)
		key.op = LABEL(vm.opcodes.count + PHP_JIT_CODE);
	else if (read_op(w) && field(walk, op, __u8, opcode) < vm.opcodes.count)
		key.op = LABEL(field(walk, op, __u8, opcode));
	if (settings.by_function)
		key.where = function_id(w);
	tally(&key, w->weight);
}

/* Whether the exit that the thread is handling has been counted. */
THREAD_LOCAL(counted, __u32)

/* Where zend_jit_trace_exit() decides whether to log the exit. The frame is ready to resume. */
PROBE(on_trace_exit)
{
	struct php_walk *walk = walk_of(w);
	struct count_key key = { 0 };
	__u32 *counted = own_counted();

	if (counted)
		*counted = true;
	thread_at_probe(w, ctx, vm.resources.kind == TLS_NONE ? 0 : thread_pointer());
	if (vm.sites_elsewhere)
		w->thread.bias = shared.bias;
	stack_begin(w);
	if (walk_begin_saved(w, &w->thread)) {
		walk->resumes = true;
		if (walk_frames(w) != STACK_FAILED || walk->ended_early)
			key.op = walk->first_op;
	}
	if (key.op && key.op <= vm.opcodes.count)
		tally_stack(w, &key, 1);
	else
		lose(LOSS_READ_FAILED, 1);
}

/* Where it returns. It does so early from an exit that serves an interrupt, that comes while
 * another trace is being recorded, or that has code of its own already. */
PROBE(on_exit_handled)
{
	__u32 *counted = own_counted();

	if (!counted)
		return;
	if (!*counted)
		cut(CUT_INCIDENTAL_EXIT, 1);
	*counted = false;
}
