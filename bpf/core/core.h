/* What every BPF object has: the maps that the loader expects, scratch memory, the entry points'
 * wrappers, and the governor's accounting. */
#pragma once

#include "vmlinux/types.h"

#include <bpf/bpf_helpers.h>

#include "bpf/abi.h"
#include "bpf/arch/arch.h"
#include "bpf/thread_abi.h"

/* The kernel drops a pointer's tag only for a process that has asked it to. */
#if IS_ARM64 && defined(__bpf__)
#define bpf_probe_read_user(into, size, from) \
	bpf_probe_read_user(into, size, (const void *)DATA_ADDRESS((__u64)(from)))
#define bpf_probe_read_user_str(into, size, from) \
	bpf_probe_read_user_str(into, size, (const void *)DATA_ADDRESS((__u64)(from)))
#endif

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* The loader sets such a variable before it loads the object, or on the host before each run. */
#ifdef __bpf__
#define PRESET const volatile
#else
#define PRESET
#endif

PRESET struct settings settings SEC(".rodata.core") = { 0 };
struct shared shared SEC(".data.shared") = { 0 };

/* Declares `vm`, the adapter's read-only config: VM_CONFIG(struct lua_config); */
#define VM_CONFIG(type) PRESET type vm SEC(".rodata.vm") = { 0 }

#define ONCE(field) (*(volatile typeof(field) *)&(field))

/* Where a run of machine frames ends. From UNWOUND_TO_LIMIT on, some are missing. */
enum unwound {
	UNWOUND_TO_ROOT,
	UNWOUND_TO_GUEST,
	UNWOUND_TO_LIMIT,
	UNWOUND_TO_NOWHERE,
};

/* The state of bpf/core/unwind.h. */
struct unwinding {
	__u64 pc, sp, fp;
	__u64 link;	     /* the link register, while `is_interrupted` */
	__u8 is_sp_loose;    /* the frame's own may lie above `sp` */
	__u8 is_interrupted; /* `pc` is no return address */
	__u8 was_called_indirectly;
	__u8 end, worst; /* of the last run, and of all */
	struct unwind_row row;
	struct unwind_region region;
	__u32 low, high;
	__u64 wanted, searched, found;
};

/* Scratch memory for one hit. A uprobe's program can be preempted, so per-CPU memory would be
 * unsafe; a hit claims a slot instead. */
struct work {
	struct work_totals totals;
	__u64 started_ns, unreported_ns;
	__u64 due_ns; /* CPU time that has ticked here, and that no sample stands for yet */
	__u64 weight; /* how many samples a tick stands for */
	__u64 stack_hash;
	__u64 local[64]; /* free for the adapter: a walk's cursor verifies faster here than on the
			    stack */
	struct thread_ref thread;
	struct raw_frame frame; /* what walk_step() found */
	__u32 instruction;	/* of the first frame that has a tier, as for OP_PLACE */
	__u16 tier, own_work;	/* of a sample */
	struct unwinding unwinding;
	struct {
		__u64 age; /* 0 while it is not to be used */
		__u64 question;
		__u32 from, fact;
	} memo;
	struct {
		struct operand_facts facts;
		__u32 sizes[MAX_OPERANDS + 1];
		__u64 names[MAX_OPERANDS + 1], hash;
	} operands;
	struct piece_record piece;
	union {
		struct stack_record stack;
		__u64 batch[sizeof(struct stack_record) / 8 + 8];
	};
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1); /* settings.work_slots */
	__type(key, __u32);
	__type(value, struct work);
} works SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096); /* settings.ring_bytes */
} ring SEC(".maps");

/* Wakes whoever closes the probes. It is not `ring`, which stays full while the loader is stopped.
 */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} alarms SEC(".maps");

/* Always empty, and made only for settings.live_tail_call. If another process opens a program array
 * by its id just as its owner closes it, the kernel never frees it. */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} no_programs SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, MAX_PROCESS_SLOTS);
	__type(key, __u32);
	__type(value, struct process_slot);
} processes SEC(".maps");

/* The generation of the process whose tick this is. Only samplers serve many processes, and nothing
 * preempts those. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} ticking SEC(".maps");

#define SERVES_MANY (settings.process_slots > 1)

static __always_inline struct process_slot *process_in(__u32 slot)
{
	return (SERVES_MANY ? bpf_map_lookup_elem(&processes, &slot) : NULL) ?: &shared.process;
}

static __always_inline __u32 *ticking_here(void)
{
	return SERVES_MANY ? bpf_map_lookup_elem(&ticking, &(__u32){ 0 }) : NULL;
}

static __always_inline __u32 own_generation(void)
{
	return ONCE(*(ticking_here() ?: &shared.process.generation));
}

static __always_inline __u32 own_slot(void)
{
	return SERVES_MANY ? SLOT_OF_GENERATION(own_generation()) : 0;
}

static __always_inline struct process_slot *own_process(void)
{
	return process_in(own_slot());
}

/* Makes a cache's key that rests on addresses the running process's own. */
static __always_inline __u64 own_key(__u64 hash)
{
	return SERVES_MANY ? hash + own_generation() * 0x9e3779b97f4a7c15ULL : hash;
}

static __always_inline void lose(enum loss cause, __u64 count)
{
	__sync_fetch_and_add(&own_process()->omissions.losses[cause], count);
}

static __always_inline void cut(enum cut cause, __u64 count)
{
	__sync_fetch_and_add(&own_process()->omissions.cuts[cause], count);
}

/* Each step is a bijection of either argument, so a change in one always changes the result. The
 * first step keeps small changes in both from cancelling out. */
static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash + 0x2545f491) * 0xbf58476d1ce4e5b9ULL;
	hash = (hash ^ hash >> 31 ^ value) * 0x9e3779b97f4a7c15ULL;
	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL;
	return hash ^ hash >> 29;
}

/* Reads the target's memory into `*into`, and is true if it could. */
#define peek(into, address) \
	(bpf_probe_read_user((into), sizeof(*(into)), (const void *)(__u64)(address)) == 0)

/* 0 if it cannot be read. */
static __always_inline __u64 peek_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}

/* A return address from the stack, or 0. */
static __always_inline __u64 peek_return(__u64 address)
{
	return CODE_ADDRESS(peek_word(address));
}

/* What gettid() gives the thread itself, whatever PID namespace it is in. */
static __always_inline __u32 own_tid(void)
{
	const struct process_slot *process = own_process();
	struct bpf_pidns_info ids;

	bpf_get_ns_current_pid_tgid(process->pid_namespace.device, process->pid_namespace.inode,
				    &ids, sizeof(ids));
	return ids.pid;
}

/* bpf_get_attach_cookie(), declared so that clang calls it once a hit. Where the kernel guards
 * returns against speculation, each call costs some 30 ns. */
static __u64 (*const site_cookie)(void *ctx)
	__attribute__((const)) = (void *)BPF_FUNC_get_attach_cookie;

static __always_inline __u32 site_value(struct pt_regs *ctx)
{
	return site_cookie(ctx) & (COOKIE_STEPPED - 1);
}

/* Run-time minus link-time address in the probed module. Unlike the slot's bias, this is right from
 * a launched command's first instruction. */
static __always_inline __u64 site_bias(struct pt_regs *ctx)
{
	return REGS_PC(ctx) - (site_cookie(ctx) >> COOKIE_ADDRESS_SHIFT);
}

/* Waking the loader costs the target an interrupt, so that waits until the ring fills up. */
static __always_inline __u64 wakeup_flag(void)
{
	bool filling = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.ring_bytes / 16;

	return filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

static __always_inline bool send(void *record, __u64 size)
{
	return !bpf_ringbuf_output(&ring, record, size, wakeup_flag());
}

static __always_inline void wake(void *queue)
{
	__u32 kind = RECORD_WAKE;

	bpf_ringbuf_output(queue, &kind, sizeof(kind), BPF_RB_FORCE_WAKEUP);
}

static __always_inline bool work_take(struct work *w)
{
	return w && __sync_val_compare_and_swap(&w->totals.busy, 0, 1) == 0;
}

/* From the last slot down, so that the CPUs' own are taken last. */
static long take_spare_work(__u32 i, __u32 *taken)
{
	__u32 slot = settings.work_slots - 1 - i;

	if (!work_take(bpf_map_lookup_elem(&works, &slot)))
		return 0;
	*taken = slot;
	return 1;
}

/* The slot that it took, or -1. */
__noinline int find_spare_work(void)
{
	__u32 taken = -1;

	bpf_loop(settings.work_slots, take_spare_work, &taken, 0);
	return taken;
}

static __always_inline struct work *work_claim(void)
{
	__u32 slot = bpf_get_smp_processor_id();
	struct work *w = bpf_map_lookup_elem(&works, &slot);

	if (__builtin_expect(!work_take(w), 0)) {
		slot = find_spare_work();
		w = bpf_map_lookup_elem(&works, &slot);
	}
	if (!w)
		lose(LOSS_BUSY, 1);
	else if (settings.governed)
		w->started_ns = bpf_ktime_get_ns();
	return w;
}

static __always_inline void work_drop(struct work *w)
{
	STORE_RELEASE(&w->totals.busy, 0);
}

/* Adds to the hit's cost what the target spent outside BPF to prepare it. */
static __always_inline void work_charge(struct work *w, __u64 ns)
{
	w->totals.spent_ns += ns;
	w->unreported_ns += ns;
}

static __always_inline void work_end(struct work *w, __u64 took_ns)
{
	w->totals.hits++;
	work_charge(w, took_ns);
	/* Adding up in the slot first keeps busy threads off one cache line. */
	if (settings.governed && w->unreported_ns > 20000) {
		__u64 before = __sync_fetch_and_add(&shared.spent_ns, w->unreported_ns);
		__u64 allowance = ONCE(shared.allowance_ns);

		if (before <= allowance && before + w->unreported_ns > allowance)
			wake(&alarms);
		w->unreported_ns = 0;
	}
	work_drop(w);
}

static __always_inline void work_finish(struct work *w, __u64 trap_ns)
{
	work_end(w, trap_ns + (settings.governed ? bpf_ktime_get_ns() - w->started_ns : 0));
}

/* Since Linux 6.13 a program may be given a per-CPU stack, which two preempted hits would share.
 * The verifier gives none to a program that contains a tail call. This one is never reached, and as
 * a rule may even be dead code, which needs no map. */
static __always_inline void keep_the_task_stack(void *ctx)
{
	if (settings.live_tail_call && ONCE(shared.process.bound) > 1)
		bpf_tail_call(ctx, &no_programs, 0);
}

/* Defines a uprobe's program: PROBE(on_exit) { ... REGS_ARG1(ctx) ... w ... } */
#define PROBE(name)                                                                              \
	static __always_inline void name##_hit(struct pt_regs *ctx, struct work *w);             \
	SEC("uprobe") int name(struct pt_regs *ctx)                                              \
	{                                                                                        \
		__u64 cookie = site_cookie(ctx);                                                 \
		struct work *w;                                                                  \
		keep_the_task_stack(ctx);                                                        \
		w = work_claim();                                                                \
		if (!w)                                                                          \
			return 0;                                                                \
		if (ONCE(shared.window))                                                         \
			name##_hit(ctx, w);                                                      \
		work_finish(w, shared.trap_ns + (cookie & COOKIE_STEPPED ? shared.step_ns : 0)); \
		return 0;                                                                        \
	}                                                                                        \
	static __always_inline void name##_hit(struct pt_regs *ctx, struct work *w)

/* The governor times hits of this program to learn what a trap costs. */
PROBE(calibrate)
{
}
