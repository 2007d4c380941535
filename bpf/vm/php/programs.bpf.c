/* PHP: sampled stacks and opcodes, and the trace exits of its JIT. */
#include "bpf/vm/php/walk.h"
#include "bpf/vm/php/operands.h"
#include "bpf/core/callers.h"
#include "bpf/core/local.h"
#include "bpf/core/sample.h"

#define MAX_BUILTINS_INSIDE 256 /* frames that lie inside the innermost one of PHP code */

#define JIT_GLOBAL_WORDS 32
#define MAX_COMPILER_STACK (1 << 20)

static __always_inline bool is_collecting(struct work *w)
{
	__u64 base = w->thread.bias;

	if (vm.gc_globals)
		base = tls_read(&vm.resources, &w->thread) + peek_word(base + vm.gc_globals);
	return vm.gc_active && (__u8)peek_word(base + vm.gc_active) == 1;
}

/* Just while it compiles a trace, one of the JIT's globals points to that, on the thread's stack.
 * No installed header says which. */
static __always_inline bool is_compiling(struct work *w)
{
	__u64 *words = (__u64 *)w->piece.bytes, found = 0;

	if (!vm.jit_globals ||
	    bpf_probe_read_user(words, JIT_GLOBAL_WORDS * sizeof(*words), (void *)vm.jit_globals))
		return false;
	for (int i = 0; i < JIT_GLOBAL_WORDS; i++)
		found |= ((words[i] - REGS_STACK(&w->thread.regs)) / MAX_COMPILER_STACK - 1) >> 63;
	return found;
}

/* A helper's time is that of the code which called it. */
static __always_inline enum tier current_tier(struct work *w)
{
	__u64 executor = w->thread.bias + vm.executor, address = REGS_PC(&w->thread.regs);

	if (!vm.jit_is_on)
		return TIER_UNKNOWN;
	if (!walk_of(w)->in_jit_code && address - executor >= vm.executor_size)
		address = nearest_return(w, executor, vm.executor_size, vm.jit_buffer,
					 vm.jit_buffer_size);
	if (address - vm.jit_buffer < vm.jit_buffer_size)
		return TIER_COMPILED;
	return address ? TIER_INTERPRETED : TIER_UNKNOWN;
}

/* Destructors run while the collector is active, and are guest code. */
static __always_inline enum own_work current_work(struct work *w)
{
	if (!walk_of(w)->next || walk_of(w)->in_jit_code ||
	    REGS_PC(&w->thread.regs) - w->thread.bias - vm.executor < vm.executor_size)
		return WORK_NONE;
	return is_collecting(w) ? WORK_GC : is_compiling(w) ? WORK_JIT : WORK_NONE;
}

/* A stack that was caught in a switch has true inner frames. */
SAMPLER(sample_stack)
{
	if (sample_begin(w)) {
		w->tier = current_tier(w);
		sample_frames(w, current_work(w));
	}
	sample_count(w, walk_of(w)->ended_early);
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
	__u64 op = LABEL(vm.opcodes.count + PHP_UNKNOWN_OP);
	__u32 line = 0, place = NO_INSTRUCTION;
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
	if (walk->in_jit_code) {
		op = LABEL(vm.opcodes.count + PHP_JIT_CODE);
	} else if (read_op(w) && field(walk, op, __u8, opcode) < vm.opcodes.count) {
		__u64 opline = field(walk, frame, __u64, opline);

		op = LABEL(field(walk, op, __u8, opcode));
		line = field(walk, op, __u32, lineno);
		if (settings.by_place && is_own_opline(walk, opline))
			place = (opline - field(walk, function, __u64, opcodes)) /
				vm.layout.op.size;
	}
	tally_op(w, op, settings.by_function ? function_id(w) : 0, line, place);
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
		w->thread.bias = own_process()->bias;
	stack_begin(w);
	if (walk_begin_saved(w, &w->thread)) {
		key.operands = READS_OPERANDS ? operands_met(w) : 0;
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
