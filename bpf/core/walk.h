/* What a VM's walk.h defines, and the loop that makes a stack of its steps. A walker knows only
 * its thread_ref, its config and what peek() reads, so it also runs on the host, on a snapshot. */
#pragma once

#include "bpf/core/thread.h"
#include "bpf/core/unwind.h"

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
	if (step == STEP_NATIVE_BOUNDARY && settings.native) {
		if (SHARES_MACHINE_STACK)
			unwind(w);
		else
			stack_push(w, 0, FRAME_BOUNDARY);
		return w->stack.end == STACK_CUT;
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
	bpf_loop(stack_room() + MAX_HIDDEN_STEPS, walk_on, &context, 0);
	return ONCE(w->stack.end);
}

/* Starts a stack: with the machine's frames, if they are wanted. False if the walk cannot begin. */
static __always_inline bool walk_open(struct work *w, const struct thread_ref *thread)
{
	stack_begin(w);
	unwind_thread(w, thread);
	w->stack.end = STACK_FAILED;
	w->tier = w->own_work = 0;
	return walk_begin(w, thread);
}

/* A sampler of stacks is
 *
 *	if (sample_begin(w))
 *		sample_frames(w, ...what the VM is doing for itself...);
 *	sample_count(w, ...);
 */
static __always_inline bool sample_begin(struct work *w)
{
	return walk_open(w, thread_at_tick(w));
}

static __always_inline void sample_frames(struct work *w, enum own_work work)
{
	w->own_work = work;
	if (work)
		stack_push(w, work, FRAME_OWN_WORK);
	walk_frames(w);
}

/* A stack that was caught while it changed is lost whole, as its inner frames alone may be a stack
 * that never was; unless the walker knows that they `are_true`. Then it is kept, and marked. */
static __always_inline void sample_count(struct work *w, bool are_true)
{
	struct count_key key = { .detail = w->own_work ? TIER_UNKNOWN : w->tier };
	enum stack_end end = ONCE(w->stack.end);

	w->stack.end = unwound_end(w, end);
	if (end == STACK_FAILED && !are_true)
		lose(LOSS_READ_FAILED, w->weight);
	else if (end == STACK_WHOLE && !w->stack.depth && !settings.empty_stacks)
		cut(CUT_NO_GUEST_FRAME, w->weight);
	else
		tally_stack(w, &key, w->weight);
}

static long walk_to_tier(__u32 index, struct work **context)
{
	struct work *w = *context;
	enum step step = walk_step(w);

	if (step == STEP_END)
		w->stack.end = STACK_WHOLE;
	if (step == STEP_FRAME && w->tier)
		w->stack.depth = 1;
	return step == STEP_END || step == STEP_FAILED || w->stack.depth;
}

/* For a sampler of opcodes whose walker sets w->tier: makes w->frame the innermost that has one.
 * If there is none, it accounts for the tick and is false. */
static __always_inline bool sample_innermost(struct work *w)
{
	struct work *context = w;

	if (sample_begin(w))
		bpf_loop(MAX_DEPTH, walk_to_tier, &context, 0);
	if (ONCE(w->stack.depth))
		return true;
	if (w->stack.end == STACK_WHOLE)
		cut(CUT_NO_GUEST_FRAME, w->weight);
	else
		lose(LOSS_READ_FAILED, w->weight);
	return false;
}
