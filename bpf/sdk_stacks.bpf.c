/* Sampled stacks of SDK targets. Only the VM can walk its frames, so a CPU-clock tick waits for
 * the next stack that its thread offers. */
#include "bpf/sample.bpf.h"
#include "bpf/sdk_stack.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, __u64);
} waiting_ticks SEC(".maps");

static __always_inline __u64 *own_ticks(__u64 flags)
{
	return bpf_task_storage_get(&waiting_ticks, bpf_get_current_task_btf(), NULL, flags);
}

/* A thread that has never offered a stack is not running guest code. */
SAMPLER_WHILE(on_tick, true)
{
	__u64 *ticks = own_ticks(0);

	if (ticks)
		__sync_fetch_and_add(ticks, 1);
	else
		cut(CUT_NO_GUEST_FRAME, 1);
}

PROBE(on_sample)
{
	__u64 *ticks = own_ticks(BPF_LOCAL_STORAGE_GET_F_CREATE);
	__u64 weight = ticks ? __sync_lock_test_and_set(ticks, 0) : 0;
	struct sdk_head *head = weight ? read_head(w, ctx->di) : NULL;
	struct count_key key = { 0 };

	if (head && head->depth)
		tally_captured(w, head, &key, weight);
	else if (head)
		cut(CUT_NO_GUEST_FRAME, weight);
}
