/* V8's deoptimisations, and sampled stacks and opcodes. */
#include "bpf/vm/v8/notes.h"
#include "bpf/core/own_code.h"
#include "bpf/core/sample.h"

#define MAX_NATIVE_FRAMES 128
#define LAST_PREFIX 1 /* Wide and ExtraWide come first */

/* The optimised frame is still on the stack, and the frame pointer is its own. */
static __always_inline bool begin_at_exit(struct work *w, const struct thread_ref *thread,
					  __u64 from)
{
	struct walk *walk = walk_of(w);

	walk_reset(walk, thread);
	if (!find_code(w, from - 1, MAX_CODE_BYTES))
		return false;
	walk->data = field(walk->code, vm.layout.code_data);
	walk->pc = peek_return(walk->fp + FRAME_RETURN) - 1;
	return peek(&walk->fp, walk->fp) && find_notes(w, from);
}

/* At the start of Deoptimizer::New(function, kind, from, ...), where no collection can run. */
PROBE(on_deopt)
{
	struct count_key key = { .place = REGS_ARG3(ctx) };
	bool lazy = (__u8)REGS_ARG2(ctx);

	stack_begin(w);
	if (!REGS_ARG1(ctx)) {
		key.detail = LABEL(vm.wasm_reason);
		tally_stack(w, &key, 1);
		return;
	}
	if (begin_at_exit(w, thread_at_probe(w, ctx, 0), key.place)) {
		key.detail = lazy ? LABEL(vm.lazy_reason) : ONCE(walk_of(w)->notes.found);
		walk_frames(w);
	}
	if (!ONCE(w->stack.depth)) {
		lose(LOSS_READ_FAILED, 1);
		return;
	}
	tally_stack(w, &key, 1);
}

struct native_walk {
	struct work *w;
	__u64 fp, end;
};

static long judge_caller(__u32 index, struct native_walk *native)
{
	struct work *w = native->w;
	__u64 fp = native->fp;

	if (fp >= native->end)
		return 1;
	w->own_work = own_work_at(peek_return(fp + FRAME_RETURN) - w->thread.bias);
	native->fp = peek_word(fp);
	return w->own_work || !lies_above(native->fp, fp);
}

/* The C library keeps no frame pointer, but saves its caller's among the words that
 * own_work_running() has read. */
static long find_frame_pointer(__u32 index, struct native_walk *native)
{
	struct work *w = native->w;
	__u64 word = ((__u64 *)w->piece.bytes)[index % CALLER_WORDS];

	if (!lies_above(word, REGS_STACK(&w->thread.regs)) || !lies_above(peek_word(word), word) ||
	    !is_own_text(w, peek_return(word + FRAME_RETURN)))
		return 0;
	native->fp = word;
	return 1;
}

/* node's C++ keeps frame pointers, and helper threads do much of this work. */
static __always_inline enum own_work current_work(struct work *w, bool in_runtime)
{
	struct native_walk native = { w, REGS_FRAME(&w->thread.regs), -1 };
	struct walk *walk = walk_of(w);

	if (!vm.own.text_size || walk->data ||
	    (walk->is_innermost && function_of_frame(walk->fp, walk->sp)))
		return WORK_NONE;
	if (in_runtime)
		native.end = walk->fp;
	w->own_work = own_work_running(w);
	if (!w->own_work)
		bpf_loop(MAX_NATIVE_FRAMES, judge_caller, &native, 0);
	if (!ONCE(w->own_work) && !is_own_text(w, REGS_PC(&w->thread.regs))) {
		bpf_loop(CALLER_WORDS, find_frame_pointer, &native, 0);
		bpf_loop(MAX_NATIVE_FRAMES, judge_caller, &native, 0);
	}
	return ONCE(w->own_work);
}

SAMPLER(sample_stack)
{
	if (sample_begin(w)) {
		bool in_runtime = walk_of(w)->fp && !walk_of(w)->in_native;

		if (in_runtime)
			w->tier = TIER_BUILTIN;
		memo_begin(w);
		sample_frames(w, current_work(w, in_runtime));
	}
	sample_count(w, false);
}

SAMPLER(sample_op)
{
	__u8 bytes[2];

	if (!sample_innermost(w))
		return;
	if (w->tier == TIER_COMPILED)
		tally_op(w, LABEL(vm.compiled_op), w->frame.code, w->frame.offset, NO_INSTRUCTION);
	else if (peek(&bytes, walk_of(w)->instruction) && bytes[0] < vm.compiled_op)
		tally_op(w, LABEL(bytes[0] <= LAST_PREFIX ? bytes[1] : bytes[0]), w->frame.code,
			 w->frame.offset, w->instruction);
	else
		lose(LOSS_READ_FAILED, w->weight);
}
