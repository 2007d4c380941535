/* Takes the new events of a thread's buffer into scratch memory: from the VM's own probe when the
 * buffer is full, or from the loader's copy when it is not. The includer defines use_batch(). */
#pragma once

#include "bpf/vm/sdk/common.h"
#include "bpf/core/shadow.h"

/* Lies in work.batch. */
struct batch {
	__u32 slot, count;
	__u64 next;	       /* the event to take next */
	__u64 missed;	       /* events of this window that came before these, and were not seen */
	__u64 opened_at, span; /* events outside these times are not the window's */
	struct events_head head; /* for `trace`, which sends it with the events */
	struct event events[BATCH_EVENTS];
};

_Static_assert(sizeof(struct batch) <= sizeof(((struct work *)0)->batch), "a batch must fit");

/* Runs with the thread's state locked; the block's head is in w->local. */
static __always_inline void use_batch(struct work *w, struct batch *batch);

#define LOCK_TRIES (1 << 23) /* the most that bpf_loop() allows: some tens of milliseconds */

struct locking {
	struct thread_state *thread;
	bool held;
};

static long try_lock(__u32 i, struct locking *locking)
{
	struct thread_state *thread = locking->thread;

	locking->held = !ONCE(thread->owner) && !__sync_val_compare_and_swap(&thread->owner, 0, 1);
	return locking->held;
}

/* False if the block's owner has begun to overwrite what was being copied. */
static __always_inline bool copy_events(struct batch *batch, __u64 block, __u64 from, __u64 to)
{
	__u64 count = to - from, start = from - from % BATCH_EVENTS;

	barrier_var(count);
	if (count > BATCH_EVENTS)
		return false;
	batch->count = count;
	return !bpf_probe_read_user(batch->events, count * sizeof(struct event),
				    ((struct sdk_thread *)block)->events + from % BATCH_EVENTS) &&
	       peek_word(block + __builtin_offsetof(struct sdk_head, written)) <=
		       start + BATCH_EVENTS;
}

/* The loader's run holds the lock with preemption off, so the VM's probe never waits long. The
 * loader does not wait at all: this returns 1, and it tries again. */
__noinline int take_batch(struct work *w, __u64 block, __u32 tries)
{
	struct sdk_head *head = w ? read_head(w, block) : NULL;
	struct locking locking = { 0 };
	struct thread_state *thread;
	__u32 window = ONCE(shared.window);
	struct batch *batch;
	__u64 from;

	if (!w || !head || !head->written || !window)
		return 0;
	/* Linux 6.1 takes no key from memory that a global function was given. */
	locking.thread = thread = bpf_map_lookup_elem(&threads, &(__u32){ head->index });
	if (!thread) {
		lose(LOSS_THREAD_LIMIT, (head->written - 1) % BATCH_EVENTS + 1);
		return 0;
	}
	bpf_loop(tries, try_lock, &locking, 0);
	if (!locking.held)
		return 1;
	batch = (struct batch *)w->batch;
	batch->slot = head->index;
	batch->opened_at = ONCE(shared.opened_at);
	batch->span = ONCE(shared.closed_at) - batch->opened_at;
	from = (head->written - 1) / BATCH_EVENTS * BATCH_EVENTS;
	batch->missed =
		thread->window == window && from > thread->consumed ? from - thread->consumed : 0;
	from = from > thread->consumed ? from : thread->consumed;
	if (from < head->written && copy_events(batch, block, from, head->written)) {
		if (batch->missed)
			lose(LOSS_BATCH_MISSED, batch->missed);
		if (batch->missed || thread->window != window) {
			shadow_unwind(batch->slot, 0);
			thread->last_time = batch->opened_at;
		}
		thread->window = window;
		thread->consumed = head->written;
		use_batch(w, batch);
	}
	asm volatile("" ::: "memory");
	STORE_RELEASE(&thread->owner, 0);
	return 0;
}

PROBE(on_frames)
{
	struct batch *batch = (struct batch *)w->batch;

	/* Names go first, since `trace` uses them as the events arrive. */
	send_names(w, peek_word(REGS_ARG1(ctx) + __builtin_offsetof(struct sdk_head, process)));
	batch->count = 0;
	take_batch(w, REGS_ARG1(ctx), LOCK_TRIES);
	work_charge(w, (__u64)batch->count * vm.event_ns);
}

/* The loader runs this on its copy of a block. */
SEC("raw_tp") int feed(struct bpf_raw_tracepoint_args *ctx)
{
	struct work *w;
	int busy;

	w = work_claim();
	if (!w)
		return 1;
	busy = take_batch(w, ctx->args[0], 1);
	work_drop(w);
	return busy;
}
