/* What a VM's walk.h defines, and the loop that makes a stack of its steps. A walker knows only
 * its thread_ref, its config and what peek() reads, so it also runs on the host, on a snapshot. */
#pragma once

#include "bpf/core/tally.h"

enum step {
	STEP_FRAME,	      /* w->frame is the next one outwards */
	STEP_HIDDEN,	      /* a frame that the VM's own backtrace leaves out */
	STEP_NATIVE_BOUNDARY, /* machine code called the frame before: the interpreter was entered
			       */
	STEP_END,	      /* the thread's root; as the first step, it runs no guest code */
	STEP_FAILED,	      /* memory could not be read, or made no sense */
};

/* False if the thread's state cannot be read. The walker keeps its place in w->local. */
static __always_inline bool walk_begin(struct work *w, const struct thread_ref *thread);
static __always_inline enum step walk_step(struct work *w);

/* It may also define THREAD_STATE(w): the address of the VM's own record of w->thread, or 0. */

/* Only the loader asks for one: see struct thread_ref. */
#ifdef __bpf__
#define SUSPENDED_CONTEXT(thread) 0
#else
#define SUSPENDED_CONTEXT(thread) ((thread)->context)
#endif

/* Steps that give no frame. A stack that needs more is taken to run in a circle. */
#define MAX_HIDDEN_STEPS (4 * MAX_DEPTH)

static long walk_on(__u32 index, struct work **context)
{
	struct work *w = *context;
	enum step step = walk_step(w);

	if (step == STEP_FAILED)
		return 1;
	if (step == STEP_END) {
		w->stack.end = STACK_WHOLE;
		return 1;
	}
	if (step != STEP_FRAME || stack_push(w, w->frame.code, w->frame.offset))
		return 0;
	return 1;
}

/* Adds the frames of a walk that has begun to the stack being built. */
static __always_inline enum stack_end walk_frames(struct work *w)
{
	struct work *context = w;

	w->stack.end = STACK_FAILED;
	bpf_loop(settings.depth + MAX_HIDDEN_STEPS, walk_on, &context, 0);
	return ONCE(w->stack.end);
}

static __always_inline enum stack_end walk_stack(struct work *w, const struct thread_ref *thread)
{
	if (walk_begin(w, thread))
		return walk_frames(w);
	return w->stack.end = STACK_FAILED;
}

/* Counts one sample of a thread's stack. One that was caught while it changed is lost whole: its
 * inner frames alone would be a stack that never was. */
static __always_inline void sample_thread(struct work *w, const struct thread_ref *thread)
{
	struct count_key key = { 0 };
	enum stack_end end;

	stack_begin(w);
	if (settings.native)
		stack_push(w, REGS_PC(&thread->regs), FRAME_NATIVE);
	end = walk_stack(w, thread);
	if (end == STACK_FAILED)
		lose(LOSS_READ_FAILED, w->weight);
	else if (end == STACK_WHOLE && w->stack.depth == settings.native && !settings.empty_stacks)
		cut(CUT_NO_GUEST_FRAME, w->weight);
	else
		tally_stack(w, &key, w->weight);
}
