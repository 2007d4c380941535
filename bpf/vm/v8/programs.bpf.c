/* V8's deoptimisations, and sampled stacks. */
#include "bpf/vm/v8/notes.h"
#include "bpf/core/sample.h"

/* The optimised frame is still on the stack, and the frame pointer is its own. */
static __always_inline bool begin_at_exit(struct work *w, const struct thread_ref *thread,
					  __u64 from)
{
	struct walk *walk = walk_of(w);

	walk_reset(walk, thread);
	if (!find_code(w, from - 1, MAX_CODE_BYTES))
		return false;
	walk->data = field(walk->code, vm.layout.code_data);
	walk->pc = peek_word(walk->fp + FRAME_RETURN) - 1;
	return peek(&walk->fp, walk->fp) && find_notes(w, from);
}

/* At the start of Deoptimizer::New(function, kind, from, ...), where no collection can run. */
PROBE(on_deopt)
{
	struct count_key key = { .native = REGS_ARG3(ctx) };
	bool lazy = (__u8)REGS_ARG2(ctx);

	stack_begin(w);
	if (!REGS_ARG1(ctx)) {
		key.detail = LABEL(vm.wasm_reason);
		tally_stack(w, &key, 1);
		return;
	}
	if (begin_at_exit(w, thread_at_probe(w, ctx, 0), key.native)) {
		key.detail = lazy ? LABEL(vm.lazy_reason) : ONCE(walk_of(w)->notes.found);
		walk_frames(w);
	}
	if (!ONCE(w->stack.depth)) {
		lose(LOSS_READ_FAILED, 1);
		return;
	}
	tally_stack(w, &key, 1);
}

SAMPLER(sample_stack)
{
	sample_thread(w, thread_at_tick(w));
}
