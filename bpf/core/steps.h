/* For `trace`: turns the levels of a thread's events into depths, and ships the events. The stack
 * is followed also while the ring is full, so depths are right again after a gap. */
#pragma once

#include "bpf/core/shadow.h"

/* False if there is no room. */
static __always_inline bool steps_push(struct shadow *s, const struct event *event)
{
	struct thread_state *thread = s->thread;
	struct shadow_frame *frame = frame_at(s->frames, thread->depth);

	/* The loader hides the last frame that fits, and so everything that runs beneath it. */
	if (__builtin_expect(thread->depth + 1 >= settings.depth, 0))
		cut(CUT_DEPTH, 1);
	if (!frame)
		return false;
	frame->level = event->level;
	frame->function = EVENT_FUNCTION(event->what);
	thread->depth++;
	if (EVENT_KIND(event->what) == EVENT_RESUME) {
		frame->level = thread->base;
		frame->function = SHADOW_BARRIER;
		thread->base = thread->depth;
	}
	return true;
}

static __always_inline void steps_pop(struct shadow *s, const struct event *event)
{
	struct thread_state *thread = s->thread;
	__u32 kind = EVENT_KIND(event->what);

	if (__builtin_expect(kind <= EVENT_LEAVE, 1)) {
		struct shadow_frame *top =
			thread->excess ? NULL : frame_from_level(s, event->level);

		if (top && top->level == event->level)
			thread->depth--;
		else if (top)
			shadow_leave(s->slot, event->level);
	} else if (kind == EVENT_YIELD && thread->excess) {
		thread->excess--;
	} else if (kind == EVENT_YIELD) {
		shadow_unwind(s->slot, thread->base ? thread->base - 1 : 0);
	} else if (kind == EVENT_THREAD) {
		shadow_restart(s, event->time);
	}
}

/* Rewrites an event as `struct events_head` describes, and counts the steps that it stands for. */
static __always_inline void steps_follow(struct shadow *s, struct event *event)
{
	struct thread_state *thread = s->thread;
	__u32 kind = EVENT_KIND(event->what), before = thread->depth;
	struct shadow_frame *left;

	if (kind == EVENT_CLOCK || kind >= EVENT_SIDE_EXIT) {
		thread->unsent += kind == EVENT_SIDE_EXIT || kind == EVENT_OP;
		return;
	}
	steps_pop(s, event);
	thread->unsent += before - thread->depth;
	if (thread->depth < thread->kept)
		thread->kept = thread->depth;
	if (kind == EVENT_ENTER || kind == EVENT_REENTER || kind == EVENT_RESUME) {
		if (steps_push(s, event)) {
			thread->unsent++;
		} else {
			thread->excess += kind == EVENT_RESUME;
			event->what = EVENT_LEAVE;
		}
	} else if ((left = frame_at(s->frames, thread->depth))) {
		event->what = kind | left->function << 12;
	}
	event->level = thread->depth;
}

/* Call before following the events that will come after `head`. */
static __always_inline void steps_begin(struct shadow *s, struct events_head *head, __u32 tid)
{
	struct thread_state *thread = s->thread;

	if (thread->depth < thread->kept)
		thread->kept = thread->depth;
	thread->tid = tid;
	*head = (struct events_head){ .kind = RECORD_EVENTS,
				      .slot = s->slot,
				      .tid = tid,
				      .window = thread->window,
				      .depth = thread->depth,
				      .kept = thread->kept,
				      .lost = thread->unsent };
}

static __always_inline void steps_send(struct shadow *s, struct events_head *head, __u64 count)
{
	struct thread_state *thread = s->thread;

	if (send(head, sizeof(*head) + count * sizeof(struct event))) {
		thread->unsent = 0;
		thread->kept = thread->depth;
	} else {
		lose(LOSS_RING_FULL, thread->unsent - head->lost);
	}
}
