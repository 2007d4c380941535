/* The entry point of a sampler: a program that runs on each CPU-clock tick of a target's thread. */
#pragma once

#include "bpf/core/local.h"
#include "bpf/core/thread.h"

/* The cookie of the event whose ticks count for the thread, plus one. */
THREAD_LOCAL(clock, __u64)

/* A thread that starts while the loader is attaching can have two clocks: one inherited, whose
 * cookie is 0, and one from the loader's second pass, whose cookie is 1. Only the first to tick
 * counts. */
static __always_inline bool is_own_clock(void *ctx)
{
	__u64 clock = bpf_get_attach_cookie(ctx) + 1;
	__u64 *own = own_clock();

	if (own && !*own)
		*own = clock;
	return !own || *own == clock;
}

/* The thread's user-mode registers, also when the tick found it in the kernel. */
static __always_inline bool user_registers(struct pt_regs *regs)
{
	return !bpf_probe_read_kernel(regs, sizeof(*regs),
				      (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
}

/* Defines a sampler: SAMPLER(on_tick) { ... w ... }. In its body shared.bias is valid. */
#define SAMPLER(name) SAMPLER_WHILE(name, bpf_get_current_task_btf()->mm)

/* A thread that is exiting has no memory, which matters only to a sampler that reads it. */
#define SAMPLER_WHILE(name, condition)                              \
	static __always_inline void name##_tick(struct work *w);    \
	SEC("perf_event") int name(struct bpf_perf_event_data *ctx) \
	{                                                           \
		struct work *w;                                     \
		if (!ONCE(shared.window) || !is_own_clock(ctx))     \
			return 0;                                   \
		w = work_claim();                                   \
		if (!w)                                             \
			return 0;                                   \
		w->weight = 1;                                      \
		if (ONCE(shared.bound) && (condition))              \
			name##_tick(w);                             \
		else                                                \
			cut(CUT_NO_GUEST_FRAME, 1);                 \
		work_finish(w, shared.trap_ns);                     \
		return 0;                                           \
	}                                                           \
	static __always_inline void name##_tick(struct work *w)
