/* Finds the PyThreadState that w->thread is running, whether or not it holds the GIL. */
#pragma once

#include "bpf/tls.h"
#include "bpf/vm/cpython/frame.h"

#define MAX_STATES 16384

/* The struct that points to the thread's innermost frame, or 0. */
static __always_inline __u64 frame_holder(__u64 state)
{
	return state && vm.at.state.cframe_previous ? peek_word(state + vm.at.state.cframe) : state;
}

static __always_inline __u64 innermost_frame(__u64 holder)
{
	return holder ? peek_word(holder + vm.at.state.current_frame) : 0;
}

static __always_inline __u64 runtime_word(struct work *w, __u32 offset)
{
	return peek_word(w->thread.bias + vm.runtime + offset);
}

/* What PyGILState_GetThisThreadState() would return. */
static __always_inline __u64 bound_state(const struct thread_ref *thread)
{
	__u32 is_created;

	if (vm.slot.kind == TLS_KEY &&
	    (!peek(&is_created, thread->bias + vm.key_is_created) || !is_created))
		return 0;
	return tls_read(&vm.slot, thread);
}

/* Notes a state in the search if the thread is running it. One thread may run a state that another
 * made, so its _PyCFrame tells best: that lies on the thread's stack, which ends at the thread
 * pointer unless it is the main thread's. Of several, the lowest is the innermost. */
static __always_inline void consider_state(struct work *w, __u64 state)
{
	__u64 low = REGS_STACK(&w->thread.regs), high = w->thread.tls, cframe;
	struct cursor *c = cursor_of(w);

	if (!vm.at.state.cframe) {
		if (peek_word(state + vm.at.state.thread_id) == w->thread.tls &&
		    innermost_frame(state))
			c->search.best = state;
		return;
	}
	cframe = peek_word(state + vm.at.state.cframe);
	if (cframe >= low && (high < low || cframe < high) && cframe < c->search.best_cframe) {
		c->search.best = state;
		c->search.best_cframe = cframe;
	}
}

/* The newest interpreter comes first, and the main one last. */
static long search_state(__u32 index, struct work **context)
{
	struct cursor *c = cursor_of(*context);

	if (c->search.state) {
		consider_state(*context, c->search.state);
		c->search.state = peek_word(c->search.state + vm.at.state.next);
		return c->search.best && !vm.at.state.cframe;
	}
	if (!c->search.interpreter)
		return 1;
	c->search.state = peek_word(c->search.interpreter + vm.at.interpreter.threads_head);
	c->search.interpreter = peek_word(c->search.interpreter + vm.at.interpreter.next);
	return 0;
}

__noinline __u64 searched_state(struct work *w, __u64 interpreter)
{
	struct work *context = w;
	struct cursor *c;
	__u64 holder;

	if (!w)
		return 0;
	c = cursor_of(w);
	c->search.interpreter = interpreter;
	c->search.state = c->search.best = 0;
	c->search.best_cframe = -1;
	holder = vm.at.runtime.tstate_current ? runtime_word(w, vm.at.runtime.tstate_current) : 0;
	if (holder)
		consider_state(w, holder);
	if (!c->search.best)
		bpf_loop(MAX_STATES, search_state, &context, 0);
	return c->search.best;
}

/* 0 if there is none. Up to 3.11 a thread stays bound to its first state when it enters another
 * interpreter. */
static __always_inline __u64 thread_state(struct work *w)
{
	bool is_bound = vm.slot.kind != TLS_NONE;
	__u64 newest, state = 0;

	if (!is_bound || vm.at.runtime.tstate_current) {
		newest = runtime_word(w, vm.at.runtime.interpreters_head);
		if (newest && (!is_bound || peek_word(newest + vm.at.interpreter.next)))
			state = searched_state(w, newest);
	}
	return state || !is_bound ? state : bound_state(&w->thread);
}
