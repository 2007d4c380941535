/* The flow of execution of SDK targets: each batch goes to the loader as one record. */
#include "bpf/vm/sdk/batch.h"
#include "bpf/core/steps.h"

#define EVENTS_AT_ONCE 4 /* as in sdk_calls.bpf.c, a callback's return is dear */

struct run {
	struct shadow shadow;
	struct batch *batch;
};

static long follow_events(__u32 chunk, struct run *run)
{
	struct shadow s = run->shadow;
	struct batch *batch = run->batch;

#pragma clang loop unroll(disable)
	for (__u32 i = 0; i < EVENTS_AT_ONCE; i++) {
		__u32 index = chunk * EVENTS_AT_ONCE + i;
		struct event *event = &batch->events[index % BATCH_EVENTS];

		if (index >= batch->count)
			return 1;
		if (event->time - batch->opened_at <= batch->span)
			steps_follow(&s, event);
		else if (EVENT_KIND(event->what) != EVENT_TEXT) /* whose time is text */
			event->what = EVENT_CLOCK;
	}
	return 0;
}

static __always_inline void use_batch(struct work *w, struct batch *batch)
{
	struct run run = { .batch = batch };
	__u64 count;

	if (!shadow_open(&run.shadow, batch->slot))
		return;
	steps_begin(&run.shadow, &batch->head, ((struct sdk_head *)w->local)->tid);
	batch->head.missed = batch->missed != 0;
	/* A clock ends an opcode's values, but the one that starts a buffer can fall among them. */
	if ((run.shadow.thread->consumed - batch->count) % BATCH_EVENTS == 0 &&
	    EVENT_KIND(batch->events[0].what) == EVENT_CLOCK)
		batch->events[0].what = EVENT_TEXT;
	bpf_loop(BATCH_EVENTS / EVENTS_AT_ONCE, follow_events, &run, 0);
	count = ONCE(batch->count);
	barrier_var(count);
	if (count <= BATCH_EVENTS)
		steps_send(&run.shadow, &batch->head, count);
}
