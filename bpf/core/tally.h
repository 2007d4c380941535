/* Counts opcodes, side exits and samples. A stack is built with stack_begin() and stack_push(),
 * counted under its 64-bit hash, and sent to the loader only the first time. */
#pragma once

#include "bpf/core/code.h"

/* Preallocated: the kernel's allocator for BPF can run dry within one burst. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); /* settings.map_entries */
	__type(key, struct count_key);
	__type(value, __u64);
} counts SEC(".maps");

static __always_inline void stack_begin(struct work *w)
{
	w->stack.depth = 0;
	w->stack.end = STACK_WHOLE;
	w->stack_hash = 1;
	w->memo.age = w->memo.question = 0;
}

/* The loader folds many of the machine's frames away, and then cuts the stack to its depth. */
static __always_inline __u32 stack_room(void)
{
	__u32 room = settings.native ? 4 * settings.depth : settings.depth;

	return room < MAX_DEPTH ? room : MAX_DEPTH;
}

/* Adds the next frame outwards. False, with the stack marked as cut, if there is no room. */
static __always_inline bool stack_push(struct work *w, __u64 code, __u32 offset)
{
	__u64 depth = ONCE(w->stack.depth);

	barrier_var(depth);
	if (depth >= stack_room() || depth >= MAX_DEPTH) {
		w->stack.end = STACK_CUT;
		return false;
	}
	w->stack.frames[depth] = (struct raw_frame){ code, offset };
	w->stack.depth = depth + 1;
	w->stack_hash = mix(w->stack_hash + offset, code);
	return true;
}

static __always_inline bool count_known(struct count_key *key, __u64 weight)
{
	__u64 *count = bpf_map_lookup_elem(&counts, key);

	if (count)
		__sync_fetch_and_add(count, weight);
	return count;
}

static __always_inline void count_new(struct count_key *key, __u64 weight)
{
	if (!bpf_map_update_elem(&counts, key, &weight, BPF_NOEXIST)) {
		/* The loader starts a new generation before the map is full. */
		if (__sync_fetch_and_add(&shared.entries, 1) % (settings.map_entries / 8 ?: 1) == 0)
			wake(&ring);
	} else if (!count_known(key, weight)) {
		lose(LOSS_MAP_FULL, weight);
	}
}

/* Counts an event that has no stack. */
static __always_inline void tally(struct count_key *key, __u64 weight)
{
	key->generation = own_generation();
	if (!count_known(key, weight))
		count_new(key, weight);
}

/* Counts a sample of an opcode. `code` is its function's id, if settings.by_function wants one. */
static __always_inline void tally_op(struct work *w, __u64 op, __u64 code, __u32 offset,
				     __u32 instruction)
{
	struct count_key key = { .op = op, .where = settings.by_function ? code : 0 };

	if (settings.by_place)
		key.place = OP_PLACE(offset, instruction);
	tally(&key, w->weight);
}

static __always_inline void keep_capture(const struct count_key *key)
{
	struct capture_record *record;

	if (!settings.recent)
		return;
	record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
	if (!record) {
		cut(CUT_CAPTURE_MISSED, 1);
		return;
	}
	record->kind = RECORD_CAPTURE;
	record->slot = SLOT_OF_GENERATION(key->generation);
	record->tid = own_tid();
	record->time_ns = bpf_ktime_get_ns();
	record->key = *key;
	bpf_ringbuf_submit(record, wakeup_flag());
}

/* Counts an event at the stack that was just built. */
static __always_inline void tally_stack(struct work *w, struct count_key *key, __u64 weight)
{
	__u64 depth = ONCE(w->stack.depth);

	key->generation = own_generation();
	key->tid = settings.threads ? own_tid() : 0;
	key->where = mix(w->stack_hash, w->stack.end);
	if (w->stack.end != STACK_WHOLE)
		cut(w->stack.end == STACK_CUT ? CUT_DEPTH : CUT_WALK_FAILED, weight);
	if (count_known(key, weight)) {
		keep_capture(key);
		return;
	}
	barrier_var(depth);
	if (depth > MAX_DEPTH)
		return;
	w->stack.kind = RECORD_STACK;
	w->stack.slot = SLOT_OF_GENERATION(key->generation);
	w->stack.generation = key->generation;
	w->stack.hash = key->where;
	w->stack.time_ns = bpf_ktime_get_ns();
	if (send(&w->stack, __builtin_offsetof(struct stack_record, frames) +
				    depth * sizeof(struct raw_frame))) {
		count_new(key, weight);
		keep_capture(key);
	} else {
		lose(LOSS_RING_FULL, weight);
	}
}
