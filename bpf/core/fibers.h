/* Threads that switch between stacks, as with greenlets and fibers, under `calls` and `trace`. Each
 * stack has frames and levels of its own, and its frames gather no time while another one runs. A
 * stack's id is any number but 0 that is its alone while it is suspended, such as its address.
 *
 *	frame_stack(w, stack)         before each event of frames.h, and at a probe after a switch
 *	frame_stack_yields(w, stack)  instead, at a probe before what may be a switch
 *	frame_stack_forget(stack)     it is new or has been freed, and its id may be reused
 *
 * With no probe at the switch, the time up to the next event goes to the stack that was left. If
 * every switch comes after frame_stack_yields(), and an id is costly to find, frame_stack() is
 * needed only while running_stack()->yielded_at is set. */
#pragma once

#include "bpf/core/frames.h"
#include "bpf/core/local.h"

#define PAGE_FRAMES 28
#define PARKED_PAGES 65536

struct running {
	__u64 stack;
	__u64 yielded_at; /* when it may have been left, if no event has come since */
	__u64 note;	  /* the adapter's own; 0 when a window opens */
	__u32 window, unused;
};

/* A thread that falls out is taken to be on the stack that it was on. */
THREAD_LOCAL(running, struct running)

struct page_key {
	__u64 stack;
	__u32 process, number;
};

/* Some frames of a suspended stack, outermost first. */
struct parked_page {
	__u32 window, excess, depth; /* of the whole stack */
	struct {
		__u32 function, level;
	} frames[PAGE_FRAMES];
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC); /* most targets never switch */
	__uint(max_entries, PARKED_PAGES);
	__type(key, struct page_key);
	__type(value, struct parked_page);
} parked SEC(".maps");

/* A stack on its way into the map or out of it. */
struct move {
	struct page_key key;
	__u32 slot;
};

static __always_inline struct page_key first_page(__u64 stack)
{
	return (struct page_key){ stack, bpf_get_current_pid_tgid() >> 32 };
}

static long park_frame(__u32 index, struct move *move)
{
	struct shadow_frame *frame;
	struct parked_page *page;
	struct shadow s = { 0 };
	__u64 at = index % PAGE_FRAMES;

	barrier_var(at);
	if (at >= PAGE_FRAMES || !shadow_open(&s, move->slot) ||
	    !(frame = frame_at(s.frames, index)))
		return 1;
	move->key.number = index / PAGE_FRAMES;
	/* Any bytes will do for a new page, but Linux 6.1 takes them only from a map or the stack.
	 */
	if (!at)
		bpf_map_update_elem(&parked, &move->key, s.thread, BPF_NOEXIST);
	page = bpf_map_lookup_elem(&parked, &move->key);
	if (!page) {
		lose(LOSS_MAP_FULL, 1);
		return 1;
	}
	page->window = s.thread->window;
	page->excess = s.thread->excess;
	page->depth = s.thread->depth;
	page->frames[at].function = frame->function & SHADOW_FUNCTION;
	page->frames[at].level = frame->level;
	return 0;
}

static long resume_frame(__u32 index, struct move *move)
{
	struct parked_page *page;
	struct shadow s = { 0 };
	__u64 at = index % PAGE_FRAMES;
	__u32 function, level;

	barrier_var(at);
	move->key.number = index / PAGE_FRAMES;
	page = bpf_map_lookup_elem(&parked, &move->key);
	if (at >= PAGE_FRAMES || !page || !shadow_open(&s, move->slot))
		return 1;
	function = page->frames[at].function;
	level = page->frames[at].level;
	if (at + 1 == PAGE_FRAMES || index + 1 == page->depth)
		bpf_map_delete_elem(&parked, &move->key);
	if (settings.trace)
		send_step(s.slot, level, EVENT_REENTER | function << 12);
	else
		shadow_push(&s, function, level, 0);
	return 0;
}

__noinline int stack_suspend(__u64 stack, __u64 time)
{
	struct move move = { first_page(stack) };
	struct shadow s = { 0 };

	if (!frames_begin_at(&s, false, time))
		return 0;
	move.slot = s.slot;
	bpf_loop(s.thread->depth, park_frame, &move, 0);
	s.thread->excess = 0;
	if (settings.trace && s.thread->depth)
		send_step(s.slot, 0, EVENT_YIELD);
	else
		shadow_unwind(s.slot, 0);
	frames_end(&s);
	return 0;
}

static long forget_page(__u32 index, struct page_key *key)
{
	key->number = index;
	return bpf_map_delete_elem(&parked, key) != 0;
}

__noinline int frame_stack_forget(__u64 stack)
{
	struct page_key key = first_page(stack);

	bpf_loop(MAX_DEPTH / PAGE_FRAMES + 1, forget_page, &key, 0);
	return 0;
}

__noinline int stack_resume(__u64 stack, __u64 time)
{
	struct move move = { first_page(stack) };
	struct parked_page *page = bpf_map_lookup_elem(&parked, &move.key);
	struct shadow s = { 0 };

	if (!page)
		return 0;
	/* While the probes were off, it may have run. */
	if (page->window != ONCE(shared.window) || !frames_begin_at(&s, true, time))
		return frame_stack_forget(stack);
	move.slot = s.slot;
	s.thread->excess = page->excess;
	bpf_loop(page->depth, resume_frame, &move, 0);
	frames_end(&s);
	return 0;
}

/* The thread's record in this window, or NULL. A new one is on stack 0. */
static __always_inline struct running *running_stack(void)
{
	struct running *running = own_running();
	__u32 window = ONCE(shared.window);

	if (running && running->window != window)
		*running = (struct running){ .window = window };
	return running;
}

static __always_inline void frame_stack(struct work *w, __u64 stack)
{
	struct running *running = running_stack();

	if (!running)
		return;
	if (running->stack != stack) {
		__u64 time = running->yielded_at ?: bpf_ktime_get_ns();

		if (running->stack)
			stack_suspend(running->stack, time);
		stack_resume(stack, time);
		running->stack = stack;
	}
	running->yielded_at = 0;
}

static __always_inline void frame_stack_yields(struct work *w, __u64 stack)
{
	struct running *running = running_stack();

	if (!running)
		return;
	if (running->yielded_at)
		frame_stack(w, stack);
	running->stack = stack;
	running->yielded_at = bpf_ktime_get_ns();
}
