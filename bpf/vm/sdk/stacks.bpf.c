/* Sampled stacks of SDK targets. Only the VM can walk its frames, so it offers stacks, each with
 * the CPU time that it stands for, and this turns that time into samples. */
#include "bpf/core/sample.h"
#include "bpf/vm/sdk/stack.h"

#define LONGEST_STRIDE_NS 1500000 /* from one offer to the next, when none is late */

struct offers {
	__u64 spare_ns; /* too little for a sample so far */
	__u32 window;	/* of the latest */
};

THREAD_LOCAL(offers, struct offers)

/* A thread that has never offered a stack is not running guest code. */
SAMPLER_WHILE(on_tick, true)
{
	if (!local_value(&local_offers, NULL))
		cut(CUT_NO_GUEST_FRAME, w->weight);
}

PROBE(on_sample)
{
	struct offers *own = own_offers();
	struct sdk_head *head = own ? read_head(w, REGS_ARG1(ctx)) : NULL;
	__u32 window = ONCE(shared.window);
	struct count_key key = { 0 };
	__u64 weight;

	if (!head)
		return;
	/* The VM reads the clock at both edges of each builtin. */
	if (head->op & SDK_EDGES)
		work_charge(w, (__u64)(head->op & ~SDK_EDGES) * vm.event_ns);
	/* A random start gives a thread that lives for less than a sample its chance of one. */
	if (own->window != window)
		own->spare_ns = bpf_get_prandom_u32() % (vm.sample_ns ?: 1);
	/* An older thread's first stack in a window stands for the time before it too. */
	if (own->window == window || head->address < LONGEST_STRIDE_NS)
		own->spare_ns += head->address;
	own->window = window;
	weight = own->spare_ns / (vm.sample_ns ?: 1);
	own->spare_ns -= weight * vm.sample_ns;
	if (weight && head->depth)
		tally_captured(w, head, &key, weight);
	else
		cut(CUT_NO_GUEST_FRAME, weight);
}
