/* Tells what a tick has interrupted by the addresses of its code, with no table for unwinding. The
 * config has a `struct own_code own`. */
#pragma once

#include "bpf/core/callers.h"
#include "bpf/own_code_abi.h"

/* An enum own_work. The search has no branches, so that the verifier follows one path. */
__noinline int own_work_at(__u64 address)
{
	__u64 index = 0;

	for (__u64 step = OWN_RANGES / 2; step; step /= 2) {
		__u64 below = (vm.own.ranges[index + step].start - address - 1) >> 63;

		barrier_var(below);
		index += below * step;
	}
	index %= OWN_RANGES;
	return address - vm.own.ranges[index].start < vm.own.ranges[index].size
		       ? (int)vm.own.ranges[index].work
		       : WORK_NONE;
}

static __always_inline bool is_own_text(const struct work *w, __u64 address)
{
	return address - w->thread.bias - vm.own.text < vm.own.text_size;
}

/* Time in a library, such as in malloc() or mprotect(), is that of the VM's code that called it. */
static __always_inline enum own_work own_work_running(struct work *w)
{
	__u64 text = w->thread.bias + vm.own.text, address = REGS_PC(&w->thread.regs);

	if (!vm.own.text_size)
		return WORK_NONE;
	if (!is_own_text(w, address))
		address = nearest_return(w, text, vm.own.text_size, 0, 0);
	return own_work_at(address - w->thread.bias);
}
