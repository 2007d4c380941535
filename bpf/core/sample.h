/* The entry point of a sampler: a program that runs on each CPU-clock tick of a target's thread. */
#pragma once

#include "bpf/core/local.h"
#include "bpf/core/thread.h"

/* Each time that the debt grows by this, a sample stands for one more. */
#define DEBT_STEP_NS 200000

/* The clock whose ticks count for the thread: the round, and in the lowest bit which of two. */
THREAD_LOCAL(clock, __u64)

/* A thread that starts while the loader is attaching can have two clocks: one inherited, and one
 * from the loader's second pass. Only the first to tick counts. */
static __always_inline bool is_own_clock(const struct pace *pace, __u64 period_ns)
{
	__u64 which = period_ns - ONCE(pace->period_ns);
	__u64 round = ONCE(pace->round);
	__u64 *own = which <= 1 ? own_clock() : NULL;

	if (!own)
		return which == 0;
	if (*own >> 1 != round)
		*own = round << 1 | which;
	return (*own & 1) == which;
}

/* Threads that run side by side earn together what one would, as under the governor. */
static __always_inline __s64 pay_debt(struct pace *pace, __u64 now, __u64 period_ns)
{
	__s64 gap = now - ONCE(pace->last_tick), debt = ONCE(pace->debt_ns);
	__s64 earned = (gap < (__s64)period_ns ? gap : period_ns) * pace->share >> SHARE_BITS;

	if (gap <= 0)
		return debt;
	ONCE(pace->last_tick) = now;
	if (debt > pace->least_debt_ns)
		__sync_fetch_and_add(&pace->debt_ns, -earned);
	return debt - earned;
}

/* How many samples this tick stands for, or 0 if it is to take none. In debt, one in N is taken, by
 * lot, and counts N times. Resting after each costly sample would count deep stacks too seldom. */
static __always_inline __u64 weigh_tick(struct work *w, struct pace *pace, __u64 period_ns)
{
	__s64 debt = pay_debt(pace, w->started_ns, period_ns);
	__u64 stride = debt > 0 ? 1 + (__u64)debt / DEBT_STEP_NS : 1, due;

	__sync_fetch_and_add(&pace->ticked_ns, period_ns);
	w->due_ns += period_ns;
	due = w->due_ns / pace->sample_ns;
	w->due_ns -= due * pace->sample_ns;
	if (!due || !ONCE(shared.window))
		return 0;
	if (bpf_get_prandom_u32() % stride == 0)
		return due * stride;
	cut(CUT_TICK_SKIPPED, due);
	return 0;
}

/* Sets w->weight. NULL if the tick is not this sampler's, or there is no scratch memory. */
static __always_inline struct work *tick_begin(struct bpf_perf_event_data *ctx)
{
	__u64 period_ns = ctx->sample_period;
	struct process_slot *process = process_in(SLOT_OF_PERIOD(period_ns));
	struct work *w = is_own_clock(&process->pace, period_ns) ? work_claim() : NULL;
	__u32 *generation = ticking_here();

	if (!w)
		return NULL;
	if (generation)
		*generation = ONCE(process->generation);
	w->weight = weigh_tick(w, &process->pace, period_ns);
	return w;
}

static __always_inline void tick_finish(struct work *w)
{
	__u64 took = bpf_ktime_get_ns() - w->started_ns;
	struct pace *pace = &own_process()->pace;

	if (w->weight)
		__sync_fetch_and_add(&pace->debt_ns, took);
	__sync_fetch_and_add(&pace->spent_ns, took + pace->tick_ns);
	work_end(w, took + pace->tick_ns);
}

/* The thread's user-mode registers, also when the tick found it in the kernel. */
static __always_inline bool user_registers(struct pt_regs *regs)
{
	return !bpf_probe_read_kernel(regs, sizeof(*regs),
				      (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
}

/* Defines a sampler: SAMPLER(on_tick) { ... w ... }. In its body the slot's bias is valid, and
 * whatever is counted, lost or cut counts w->weight times. */
#define SAMPLER(name) SAMPLER_WHILE(name, bpf_get_current_task_btf()->mm)

/* A thread that is exiting has no memory, which matters only to a sampler that reads it. */
#define SAMPLER_WHILE(name, condition)                                      \
	static __always_inline void name##_tick(struct work *w);            \
	SEC("perf_event") int name(struct bpf_perf_event_data *ctx)         \
	{                                                                   \
		struct work *w = tick_begin(ctx);                           \
		if (!w)                                                     \
			return 0;                                           \
		if (w->weight && ONCE(own_process()->bound) && (condition)) \
			name##_tick(w);                                     \
		else if (w->weight)                                         \
			cut(CUT_NO_GUEST_FRAME, w->weight);                 \
		tick_finish(w);                                             \
		return 0;                                                   \
	}                                                                   \
	static __always_inline void name##_tick(struct work *w)
