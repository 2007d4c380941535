/* Walks a thread's Python frames, in the interpreter that it is running. */
#pragma once

#include "bpf/core/walk.h"
#include "bpf/vm/cpython/awaits.h"
#include "bpf/vm/cpython/code.h"
#include "bpf/vm/cpython/state.h"

/* Finds the caller's frame, for a thread at `offset` in the interpreter's prologue. */
static __always_inline bool caller_frame(struct work *w, __u64 holder, __u8 offset, __u64 *frame)
{
	__u64 reg = vm.prologue.reg[offset], value;

	barrier_var(reg);
	if (reg >= sizeof(w->thread.regs) / sizeof(value))
		return false;
	value = ((__u64 *)&w->thread.regs)[reg];
	switch (vm.prologue.caller[offset]) {
	case CPYTHON_CALLER_LINKED:
		*frame = innermost_frame(peek_word(holder + vm.at.state.cframe_previous));
		return true;
	case CPYTHON_CALLER_CFRAME:
		*frame = innermost_frame(value);
		return true;
	case CPYTHON_CALLER_FRAME:
		*frame = value;
		return true;
	default:
		return false;
	}
}

#define THREAD_STATE(w) thread_state(w)

/* A suspended context is one frame. */
static __always_inline bool walk_begin(struct work *w, const struct thread_ref *thread)
{
	__u64 offset = REGS_PC(&thread->regs) - thread->bias - vm.prologue.address;
	__u64 state = SUSPENDED_CONTEXT(thread) ? 0 : thread_state(w), holder = frame_holder(state);
	__u64 frame = SUSPENDED_CONTEXT(thread) ?: innermost_frame(holder);

	if (!SUSPENDED_CONTEXT(thread) && offset < vm.prologue.size &&
	    !caller_frame(w, holder, offset, &frame))
		return false;
	cursor_start(cursor_of(w), frame);
	cursor_of(w)->state = state;
	if (vm.tasks.coro) {
		cursor_of(w)->awaits.loop = cursor_of(w)->awaits.left = 0;
		awaits_enter(cursor_of(w), holder ? peek_word(holder + vm.tasks.running) : 0);
	}
	return true;
}

static __always_inline enum step walk_step(struct work *w)
{
	struct cursor *c = cursor_of(w);
	__u64 frame = c->next;

	if (SUSPENDED_CONTEXT(&w->thread) && c->code_address)
		return STEP_END;
	if (c->boundary_is_due) {
		c->boundary_is_due = false;
		return STEP_NATIVE_BOUNDARY;
	}
	/* A frame that is linked in or out at this moment ends its stack too soon. */
	if (!c->next)
		return c->called_from_c ? STEP_END : STEP_FAILED;
	switch (cursor_step(c)) {
	case CURSOR_FUNCTION:
		cursor_identify(w);
		c->boundary_is_due = c->called_from_c;
		w->frame = (struct raw_frame){ c->id, c->offset };
		if (vm.tasks.coro && c->awaits.task)
			awaits_follow(w, frame);
		return STEP_FRAME;
	case CURSOR_ENTRY:
		return STEP_NATIVE_BOUNDARY;
	case CURSOR_SHIM:
		return STEP_HIDDEN;
	default:
		return STEP_FAILED;
	}
}
