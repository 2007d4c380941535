/* `calls` and `trace` from probes that fire once an event. Send the code first (code.bpf.h).
 *
 *	frame_push(w, code, argc)          enter, for a VM that gives no depth
 *	frame_pop(w, code)                 leave that code's innermost frame; 0 leaves the top one
 *	frame_enter(w, code, argc, level)  enter, after leaving the frames from `level` inwards
 *	frame_leave(w, level)              leave the frames from `level` inwards
 *	frame_op(w, code)                  for `trace`: an opcode, which has that code's name
 *
 * A VM whose threads switch between stacks also uses fibers.h. */
#pragma once

#include "bpf/core/code.h"
#include "bpf/core/steps.h"

/* Code id to dense id. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC); /* a hit adds one entry at most, with interrupts on */
	__uint(max_entries, 1);		      /* settings.function_slots - 1 */
	__type(key, __u64);
	__type(value, __u32);
} numbers SEC(".maps");

/* By dense id: how often a generator or a coroutine has gone on. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 16384);
	__type(key, __u32);
	__type(value, __u64);
} resumptions SEC(".maps");

static __always_inline void count_resumption(__u32 function)
{
	__u64 *count = bpf_map_lookup_elem(&resumptions, &function);

	if (!count) {
		bpf_map_update_elem(&resumptions, &function, &(__u64){ 0 }, BPF_NOEXIST);
		count = bpf_map_lookup_elem(&resumptions, &function);
	}
	if (count)
		__sync_fetch_and_add(count, 1);
	else
		lose(LOSS_MAP_FULL, 1);
}

/* 0 past the limit. */
static __always_inline __u32 function_number(__u64 code)
{
	struct code_record record = { .kind = RECORD_FUNCTION, .id = code };
	__u32 *number = bpf_map_lookup_elem(&numbers, &code);

	if (number)
		return *number;
	if (ONCE(shared.functions) >= settings.function_slots - 1)
		return 0;
	record.number = __sync_fetch_and_add(&shared.functions, 1) + 1;
	if (!send(&record, sizeof(record)))
		return 0;
	bpf_map_update_elem(&numbers, &code, &record.number, BPF_NOEXIST);
	number = bpf_map_lookup_elem(&numbers, &code);
	return number ? *number : record.number;
}

struct search {
	__u32 tid, slot, found;
	bool claim;
};

static long search_step(__u32 i, struct search *search)
{
	__u32 slot = (search->tid + i) % settings.thread_slots;
	struct thread_state *thread = bpf_map_lookup_elem(&threads, &slot);

	if (!thread || (search->claim ? __sync_val_compare_and_swap(&thread->owner, 0, search->tid)
				      : ONCE(thread->owner) ^ search->tid))
		return 0;
	search->slot = slot;
	search->found = 1;
	return 1;
}

/* A thread holds a slot only while it has open frames, so any number of short threads fit. This
 * is its slot plus one, or 0. */
__noinline int thread_slot(int claim)
{
	struct search search = { .tid = bpf_get_current_pid_tgid() };

	if (search_step(0, &search))
		return search.slot + 1;
	if (ONCE(shared.longest_search))
		bpf_loop(ONCE(shared.longest_search) + 1, search_step, &search, 0);
	if (!search.found && claim) {
		__u64 tried;

		search.claim = true;
		tried = bpf_loop(settings.thread_slots, search_step, &search, 0) - 1;
		for (int i = 0; i < 4 && search.found && tried > ONCE(shared.longest_search); i++) {
			__u64 longest = ONCE(shared.longest_search);

			if (tried > longest)
				__sync_val_compare_and_swap(&shared.longest_search, longest, tried);
		}
		if (!search.found)
			lose(LOSS_THREAD_LIMIT, 1);
	}
	return search.found ? search.slot + 1 : 0;
}

/* Finds the thread's stack and brings its clock up to `now`. */
static __always_inline bool frames_begin_at(struct shadow *s, bool entering, __u64 now)
{
	__u32 window = ONCE(shared.window);

	if (!shadow_open(s, thread_slot(entering) - 1))
		return false;
	if (s->thread->window != window || !s->thread->depth)
		shadow_restart(s, now);
	s->thread->window = window;
	if (settings.trace)
		s->thread->last_time = now;
	else
		shadow_advance(s, now);
	return true;
}

static __always_inline bool frames_begin(struct shadow *s, bool entering)
{
	return frames_begin_at(s, entering, bpf_ktime_get_ns());
}

static __always_inline void frames_end(struct shadow *s)
{
	asm volatile("" ::: "memory");
	if (!s->thread->depth && !s->thread->unsent)
		STORE_RELEASE(&s->thread->owner, 0);
}

/* For `trace`: one event, at the time that frames_begin() took. True if it opened a frame. */
__noinline int send_step(__u32 slot, __u32 level, __u32 what)
{
	struct {
		struct events_head head;
		struct event event;
	} record;
	struct shadow s = { 0 };

	if (!shadow_open(&s, slot))
		return 0;
	record.event = (struct event){ s.thread->last_time, level, what };
	steps_begin(&s, &record.head, own_tid());
	steps_follow(&s, &record.event);
	steps_send(&s, &record.head, 1);
	return EVENT_KIND(record.event.what) == EVENT_ENTER;
}

static __always_inline __u32 enter_event(__u64 code, __u32 argc)
{
	return EVENT_ENTER | (argc & ARGC_UNKNOWN) << 4 | function_number(code) << 12;
}

/* clang leaves a parameter unset if the callee ignores it, and the verifier refuses that. */
#define keep_parameter(name) asm volatile("" : : "r"(name))

__noinline int frame_enter(struct work *w, __u64 code, __u32 argc, __u32 level)
{
	struct shadow s = { 0 };

	keep_parameter(w);
	if (!frames_begin(&s, true))
		return 0;
	if (settings.trace) {
		send_step(s.slot, level, enter_event(code, argc));
	} else {
		__u32 function = function_number(code);

		if (frame_from_level(&s, level))
			shadow_leave(s.slot, level);
		if (argc & ARGC_RESUMED)
			count_resumption(function);
		shadow_push(&s, function, level, !(argc & ARGC_RESUMED));
	}
	frames_end(&s);
	return 0;
}

__noinline int frame_leave(struct work *w, __u32 level)
{
	struct shadow s = { 0 };

	keep_parameter(w);
	if (!frames_begin(&s, false))
		return 0;
	if (settings.trace)
		send_step(s.slot, level, EVENT_LEAVE);
	else
		shadow_leave(s.slot, level);
	frames_end(&s);
	return 0;
}

__noinline int frame_push(struct work *w, __u64 code, __u32 argc)
{
	struct shadow s = { 0 };

	keep_parameter(w);
	if (!frames_begin(&s, true))
		return 0;
	if (settings.trace ? !send_step(s.slot, s.thread->depth, enter_event(code, argc))
			   : !shadow_push(&s, function_number(code), s.thread->depth, 1))
		s.thread->excess++;
	frames_end(&s);
	return 0;
}

__noinline int frame_pop(struct work *w, __u64 code)
{
	struct shadow s = { 0 };
	__u32 depth;

	keep_parameter(w);
	if (!frames_begin(&s, false))
		return 0;
	depth = s.thread->depth;
	if (s.thread->excess) {
		s.thread->excess--;
		return 0;
	}
	if (code) {
		__u32 *number = bpf_map_lookup_elem(&numbers, &code);

		depth = shadow_find(s.slot, number ? *number : 0);
	}
	if (depth && settings.trace)
		send_step(s.slot, depth - 1, EVENT_LEAVE);
	else if (depth)
		shadow_unwind(s.slot, depth - 1);
	frames_end(&s);
	return 0;
}

__noinline int frame_op(struct work *w, __u64 code)
{
	struct shadow s = { 0 };

	keep_parameter(w);
	if (!frames_begin(&s, true))
		return 0;
	send_step(s.slot, NO_OFFSET, EVENT_OP | function_number(code) << 12);
	frames_end(&s);
	return 0;
}
