/* Calls of SDK targets: runs the shadow stack over each batch of events. */
#include "bpf/vm/sdk/cache.h"

/* Where the kernel guards against return speculation, a return costs as much as several events. So
 * each callback takes many. More would slow the verifier, and with it the start. */
#define QUICK_AT_ONCE 32

/* The barrier stands for the resumer until the coroutine's first frame comes. */
static __always_inline void resume(struct shadow *s)
{
	struct thread_state *thread = s->thread;
	struct shadow_frame *top = frame_at(s->frames, thread->depth - 1);
	struct shadow_frame *barrier = frame_at(s->frames, thread->depth);

	if (!barrier) {
		thread->excess++;
		return;
	}
	*barrier = (struct shadow_frame){
		.start = thread->clock,
		.path = top ? top->path : 0,
		.level = thread->base,
		.function = SHADOW_BARRIER | (top ? top->function & SHADOW_FUNCTION : 0),
	};
	thread->base = ++thread->depth;
}

/* Takes any event. */
__noinline int step(__u32 slot, __u64 time, __u32 level, __u32 what)
{
	__u32 kind = EVENT_KIND(what);
	struct shadow s = { 0 };

	if (!shadow_open(&s, slot))
		return 0;
	if (kind == EVENT_CLOCK)
		s.thread->last_time = time;
	shadow_advance(&s, time);
	/* The levels of a coroutine that began past the depth limit say nothing of this stack. */
	if (kind <= EVENT_LEAVE && !s.thread->excess && frame_from_level(&s, level))
		shadow_leave(slot, level);
	if (kind == EVENT_ENTER || kind == EVENT_REENTER)
		shadow_push(&s, EVENT_FUNCTION(what), level, kind == EVENT_ENTER);
	else if (kind == EVENT_RESUME)
		resume(&s);
	else if (kind == EVENT_YIELD && s.thread->excess)
		s.thread->excess--;
	else if (kind == EVENT_YIELD)
		shadow_unwind(slot, s.thread->base ? s.thread->base - 1 : 0);
	else if (kind == EVENT_THREAD)
		shadow_restart(&s, time);
	return 0;
}

struct run {
	struct shadow shadow;
	struct batch *batch;
};

static __always_inline const struct event *next_event(const struct batch *batch)
{
	return &batch->events[ONCE(batch->next) % BATCH_EVENTS];
}

/* What step() does, for the usual event: one that leaves one frame at most, and meets no limit.
 * False for any other. It may then be half done, and step() does the rest. */
static __always_inline bool quick_step(const struct run *run, const struct event *event)
{
	struct thread_state *thread = run->shadow.thread;
	struct shadow_frame *frame = frame_at(run->shadow.frames, thread->depth - 1);
	__u64 passed = event->time - thread->last_time, key;
	__u32 function, *open;

	if (EVENT_KIND(event->what) > EVENT_LEAVE || (__s64)passed < 0 ||
	    (frame && frame->function & (SHADOW_BARRIER | SHADOW_NO_PATH)))
		return false;
	thread->last_time = event->time;
	thread->clock += passed;
	if (frame) {
		struct function_stats *stats =
			cached(run->batch,
			       settings.paths ? frame->path : frame->function & SHADOW_FUNCTION);

		stats->self += passed;
		if (frame->level == event->level) {
			if (frame->function & SHADOW_OUTERMOST)
				stats->total += thread->clock - frame->start;
			if (frame->function & SHADOW_LISTED)
				thread->open[frame->function % OPEN_SLOTS] = 0;
			thread->depth--;
		} else if ((__s32)(frame->level - event->level) > 0) {
			return false;
		}
	} else {
		thread->outside += passed;
	}
	if (EVENT_KIND(event->what) == EVENT_LEAVE)
		return true;
	key = function = EVENT_FUNCTION(event->what);
	if (function - 1 >= settings.function_slots - 1)
		return false;
	if (settings.paths) {
		frame = frame_at(run->shadow.frames, thread->depth - 1);
		key = path_key(frame ? frame->path : 0, function);
		if (cache_slot(run->batch, key)->key != key &&
		    (__u64)path_enter(frame ? frame->path : 0, function, 0) != key)
			return false;
	}
	open = &thread->open[function % OPEN_SLOTS];
	frame = frame_at(run->shadow.frames, thread->depth);
	if (!frame || (*open && *open != function + 1))
		return false;
	*frame = (struct shadow_frame){ thread->clock, key, event->level,
					function | (*open ? 0 : SHADOW_OUTERMOST | SHADOW_LISTED) };
	*open = function + 1;
	thread->depth++;
	cached(run->batch, key)->count++;
	return true;
}

static long run_events(__u32 turn, const struct run *context)
{
	struct run run = *context;
	struct batch *batch = run.batch;
	const struct event *event;

	/* The thread's last time is never before the window, so only its end needs a test. */
	if (!run.shadow.thread->excess && batch->opened_at + batch->span == ~0ULL) {
#pragma clang loop unroll(disable)
		for (__u32 i = 1; batch->next < batch->count && quick_step(&run, next_event(batch));
		     i++) {
			batch->next++;
			if (i == QUICK_AT_ONCE)
				return 0;
		}
	}
	if (batch->next >= batch->count)
		return 1;
	event = next_event(batch);
	if (EVENT_KIND(event->what) < EVENT_SIDE_EXIT &&
	    event->time - batch->opened_at <= batch->span)
		step(batch->slot, event->time, event->level, event->what);
	batch->next++;
	return 0;
}

static __always_inline void use_batch(struct work *w, struct batch *batch)
{
	struct run run = { .batch = batch };

	batch->next = 0;
	if (shadow_open(&run.shadow, batch->slot))
		bpf_loop(BATCH_EVENTS, run_events, &run, 0);
}
