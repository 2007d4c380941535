/* Counts the stack that an SDK target has captured into its thread's block. */
#pragma once

#include "bpf/vm/sdk/common.h"
#include "bpf/core/tally.h"

#define FRAMES_AT_ONCE 16

static long push_frames(__u32 chunk, struct work **context)
{
	struct work *w = *context;
	struct sdk_head *head = (struct sdk_head *)w->local;
	struct sdk_frame *frames = (struct sdk_frame *)w->piece.bytes;
	__u64 count = head->depth - chunk * FRAMES_AT_ONCE;
	__u64 address = head->stack + chunk * FRAMES_AT_ONCE * sizeof(*frames);

	barrier_var(count);
	if (count > FRAMES_AT_ONCE)
		count = FRAMES_AT_ONCE;
	if (bpf_probe_read_user(frames, count * sizeof(*frames), (void *)address)) {
		w->stack.end = STACK_CUT;
		return 1;
	}
	for (__u32 i = 0; i < FRAMES_AT_ONCE && i < count; i++)
		if (!stack_push(w, code_id(frames[i].function), frames[i].line))
			return 1;
	return 0;
}

static __always_inline void tally_captured(struct work *w, struct sdk_head *head,
					   struct count_key *key, __u64 weight)
{
	__u32 depth = head->depth <= MAX_DEPTH ? head->depth : MAX_DEPTH + 1;

	work_charge(w, (__u64)depth * vm.event_ns);
	send_names(w, head->process);
	stack_begin(w);
	bpf_loop((depth + FRAMES_AT_ONCE - 1) / FRAMES_AT_ONCE, push_frames, &w, 0);
	tally_stack(w, key, weight);
}
