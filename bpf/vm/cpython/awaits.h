/* Leads a walk from the running task into the task that awaits it, and so on, and then back to the
 * event loop's frames. */
#pragma once

#include "bpf/vm/cpython/frame.h"

#define MAX_AWAITS 64

static __always_inline void awaits_enter(struct cursor *c, __u64 task)
{
	c->awaits.task = task;
	c->awaits.outermost = task ? peek_word(task + vm.tasks.coro) + vm.tasks.iframe : 0;
}

/* Steps from c->data, a coroutine's frame, to that of the one which it awaits. That is the last
 * object on its stack. */
static long descend_awaits(__u32 index, struct work **context)
{
	struct cursor *c = cursor_of(*context);
	__u64 type = peek_word(c->data - vm.tasks.iframe + vm.at.object.ob_type);
	__u64 top = peek_word(c->data + vm.tasks.stackpointer),
	      inner = CPYTHON_UNTAGGED(peek_word(top - 8));

	if (!peek_word(inner + vm.at.object.ob_type))
		inner = CPYTHON_UNTAGGED(peek_word(top - 16));
	if (!type || peek_word(inner + vm.at.object.ob_type) != type)
		return 1;
	c->data = inner + vm.tasks.iframe;
	return 0;
}

/* Is called with the frame that was just read, and changes the next one if need be. A task that
 * several await is taken for the last. */
__noinline int awaits_follow(struct work *w, __u64 frame)
{
	struct work *context = w;
	struct cursor *c;
	__u64 waiter;

	if (!w)
		return 0;
	c = cursor_of(w);
	c->data = c->awaits.outermost;
	if (c->awaits.loop && c->awaits.left) {
		bpf_loop(--c->awaits.left, descend_awaits, &context, 0);
		c->next = c->data;
		return 0;
	}
	if (frame != c->awaits.outermost)
		return 0;
	c->awaits.loop = c->awaits.loop ?: c->next;
	waiter = peek_word(c->awaits.task + vm.tasks.awaited_by);
	if (!waiter || (__u8)peek_word(c->awaits.task + vm.tasks.is_set) ||
	    !(__u8)peek_word(waiter + vm.tasks.is_task)) {
		c->next = c->awaits.loop;
		awaits_enter(c, 0);
		return 0;
	}
	awaits_enter(c, waiter);
	c->data = c->awaits.outermost;
	c->awaits.left = bpf_loop(MAX_AWAITS, descend_awaits, &context, 0) - 1;
	c->next = c->data;
	return 0;
}
