/* PHP: sampled stacks and opcodes, and the trace exits of its JIT. */
#include "bpf/vm/php/walk.h"
#include "bpf/core/sample.h"

#define EXIT_HAS_CODE 3		/* compiled to a side trace, or blacklisted */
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
		lose(LOSS_READ_FAILED, 1);
	else if (end == STACK_WHOLE && !walk_of(w)->frames)
		cut(CUT_NO_GUEST_FRAME, 1);
	else
		tally_stack(w, &key, 1);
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
	struct count_key key = { .op = LABEL(vm.opcodes + PHP_UNKNOWN_OP) };
	struct frame_search search = { w, STEP_FAILED };
	struct walk *walk = walk_of(w);

	if (walk_begin(w, thread_at_tick(w)))
		bpf_loop(MAX_BUILTINS_INSIDE, find_php_frame, &search, 0);
	if (search.step != STEP_FRAME) {
		if (search.step == STEP_END)
			cut(CUT_NO_GUEST_FRAME, 1);
		else
			lose(LOSS_READ_FAILED, 1);
		return;
	}
	if (walk->in_jit_code)
		key.op = LABEL(vm.opcodes + PHP_JIT_CODE);
	else if (read_op(w) && walk->op.opcode < vm.opcodes)
		key.op = LABEL(walk->op.opcode);
	if (settings.by_function)
		key.where = function_id(w);
	tally(&key, 1);
}

/* The running trace's zend_jit_trace_exit_info number `exit`, or 0. */
static __always_inline __u64 find_exit(struct walk *walk, __u64 bias, __u32 exit)
{
	__u64 traces = peek_word(bias + vm.jit_traces), exits;
	__u32 trace;

	if (!traces || !peek(&trace, walk->globals + vm.jit.trace_number))
		return 0;
	exits = peek_word(traces + (__u64)trace * vm.jit.trace_size + vm.jit.trace_exits);
	return exits ? exits + (__u64)exit * vm.jit.exit_size : 0;
}

/* The JIT neither counts nor logs an exit that serves an interrupt, that comes while it records
 * another trace, or that has code of its own already. */
static __always_inline bool is_incidental(struct walk *walk, __u64 bias, __u32 flags)
{
	return (__u8)peek_word(walk->globals + vm.jit.interrupt) ||
	       (__u8)peek_word(bias + vm.jit_globals + vm.jit.recording) || (flags & EXIT_HAS_CODE);
}

/* At the start of zend_jit_trace_exit(exit_num, registers). */
PROBE(on_trace_exit)
{
	struct walk *walk = walk_of(w);
	struct count_key key = { 0 };
	__u64 bias = site_bias(ctx), exit, opline;
	__u32 flags;

	if (!walk_begin_saved(w, thread_at_probe(w, ctx, 0)) ||
	    !(exit = find_exit(walk, bias, REGS_ARG1(ctx))) ||
	    !peek(&flags, exit + vm.jit.exit_flags)) {
		lose(LOSS_READ_FAILED, 1);
		return;
	}
	if (is_incidental(walk, bias, flags)) {
		cut(CUT_INCIDENTAL_EXIT, 1);
		return;
	}
	/* An exit with no opline of its own resumes at the one that the frame has just saved. */
	walk->running = opline = peek_word(exit);
	stack_begin(w);
	if ((walk_frames(w) == STACK_FAILED && !walk->ended_early) || !walk->first_opline ||
	    (opline && opline != walk->first_opline) || walk->first_opcode >= vm.opcodes) {
		lose(LOSS_READ_FAILED, 1);
		return;
	}
	key.op = LABEL(walk->first_opcode);
	tally_stack(w, &key, 1);
}
