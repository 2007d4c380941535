/* Calls of SDK targets: runs the shadow stack over each batch of events. */
#include "bpf/sdk_batch.bpf.h"

/* A return costs as much as an event where the kernel guards against return speculation, so each
 * callback takes several. More would slow the verifier, and with it the start. */
#define EVENTS_AT_ONCE 8

/* Everything but an enter or a leave. */
__noinline int other_event(__u32 slot, __u64 time, __u32 level, __u32 what)
{
	struct shadow s = { 0 };
	struct shadow_frame *frame;

	if (!shadow_open(&s, slot))
		return 0;
	if (EVENT_KIND(what) == EVENT_CLOCK)
		s.thread->last_time = time;
	shadow_advance(&s, time);
	frame = frame_at(s.frames, s.thread->depth);
	switch (EVENT_KIND(what)) {
	case EVENT_REENTER:
		shadow_push(&s, EVENT_FUNCTION(what), level, 0);
		break;
	case EVENT_RESUME:
		if (frame) {
			struct shadow_frame *top = frame_at(s.frames, s.thread->depth - 1);

			/* It stands for its resumer until the coroutine's first frame comes. */
			frame->function =
				SHADOW_BARRIER | (top ? top->function & SHADOW_FUNCTION : 0);
			frame->path = top ? top->path : 0;
			frame->start = s.thread->clock;
			frame->level = s.thread->base;
			s.thread->base = ++s.thread->depth;
		} else {
			s.thread->excess++;
		}
		break;
	case EVENT_YIELD:
		if (s.thread->excess)
			s.thread->excess--;
		else
			shadow_unwind(slot, s.thread->base ? s.thread->base - 1 : 0);
		break;
	case EVENT_THREAD:
		shadow_restart(&s, time);
		break;
	default:
		break;
	}
	return 0;
}

struct run {
	struct thread_state *thread;
	struct shadow_frame *frames;
	struct batch *batch;
};

static __always_inline void step(struct shadow *s, const struct event *event)
{
	struct shadow_frame *top;

	if (__builtin_expect(EVENT_KIND(event->what) > EVENT_LEAVE, 0)) {
		if (EVENT_KIND(event->what) < EVENT_SIDE_EXIT)
			other_event(s->slot, event->time, event->level, event->what);
		return;
	}
	shadow_advance(s, event->time);
	/* The levels of a coroutine that began past the depth limit say nothing about this stack.
	 */
	top = s->thread->excess ? NULL : frame_from_level(s, event->level);
	if (top) {
		bool more = top->level != event->level;

		shadow_pop(s, top);
		if (__builtin_expect(more, 0))
			shadow_leave(s->slot, event->level);
	}
	if (EVENT_KIND(event->what) == EVENT_ENTER)
		shadow_push(s, EVENT_FUNCTION(event->what), event->level, 1);
}

static long run_events(__u32 chunk, struct run *run)
{
	struct batch *batch = run->batch;
	struct shadow s = { run->thread, run->frames, batch->cache, batch->slot, true };

#pragma clang loop unroll(disable)
	for (__u32 i = 0; i < EVENTS_AT_ONCE; i++) {
		__u32 index = chunk * EVENTS_AT_ONCE + i;
		const struct event *event = &batch->events[index % BATCH_EVENTS];

		if (index >= batch->count)
			return 1;
		if (event->time - batch->opened_at <= batch->span)
			step(&s, event);
	}
	return 0;
}

#define FLUSHES_AT_ONCE 16

static long flush_cache(__u32 chunk, struct run *run)
{
#pragma clang loop unroll(disable)
	for (__u32 i = 0; i < FLUSHES_AT_ONCE; i++) {
		struct cached_stats *slot =
			&run->batch->cache[(chunk * FLUSHES_AT_ONCE + i) % CACHE_SLOTS];

		if (slot->stats.count | slot->stats.self | slot->stats.total)
			cache_flush(slot);
	}
	return 0;
}

static __always_inline void use_batch(struct work *w, struct batch *batch)
{
	struct shadow s;
	struct run run;

	if (!shadow_open(&s, batch->slot))
		return;
	run = (struct run){ s.thread, s.frames, batch };
	bpf_loop(BATCH_EVENTS / EVENTS_AT_ONCE, run_events, &run, 0);
	bpf_loop(CACHE_SLOTS / FLUSHES_AT_ONCE, flush_cache, &run, 0);
}
