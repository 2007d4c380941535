/* Counts an interpreter's dispatches from probes in its opcode handlers. */
#include "bpf/vm/dispatch/abi.h"
#include "bpf/core/local.h"
#include "bpf/core/thread.h"
#include "bpf/core/tally.h"

VM_CONFIG(struct dispatch_config);

/* A handler may move the stack pointer a little; a nested interpreter is further down than this. */
#define FRAME_SLACK 64
#define OPEN_CALLS 8

struct thread {
	__u32 window;
	__u16 last;
	__u16 entering; /* the handler that comes next, with no dispatch */
	/* The same for calls that will return into a handler. */
	struct {
		__u64 sp, entering;
	} calls[OPEN_CALLS];
};

THREAD_LOCAL(thread, struct thread)

/* A call that was left by longjmp is forgotten at the next hit that is no deeper. */
__noinline int was_dispatched(struct thread *thread, __u64 op, __u64 sp)
{
	bool entered;

	if (!thread)
		return 0;
	entered = thread->entering == op;
	thread->entering = 0;
	for (int i = 0; i < OPEN_CALLS; i++) {
		if (!thread->calls[i].entering || sp + FRAME_SLACK < thread->calls[i].sp)
			continue;
		entered |= thread->calls[i].entering == op;
		thread->calls[i].entering = 0;
	}
	return !entered;
}

static __always_inline void await_return(struct thread *thread, __u16 op, __u64 sp)
{
	for (int i = 0; i < OPEN_CALLS; i++)
		if (!thread->calls[i].entering) {
			thread->calls[i].entering = op;
			thread->calls[i].sp = sp;
			return;
		}
	lose(LOSS_BUSY, 1);
}

static __always_inline void count(struct thread *thread, __u16 op)
{
	struct count_key key = { .op = op };

	if (settings.pairs) {
		key = (struct count_key){ .op = thread->last, .detail = op };
		thread->last = op;
	}
	if (key.op)
		tally(&key, 1);
}

static __always_inline bool is_taken(struct work *w, struct pt_regs *ctx,
				     const volatile struct dispatch_site *site)
{
	__u64 tested;

	if (!site->tested_bits)
		return condition_holds(site->condition, ctx);
	tested = REGS_NUMBERED(&thread_at_probe(w, ctx, 0)->regs, site->tested);
	return !(tested & site->tested_bits) == (site->condition == CONDITION_EQUAL);
}

PROBE(on_handler)
{
	const volatile struct dispatch_site *site = &vm.sites[site_value(ctx) % DISPATCH_SITES];
	struct thread *thread = own_thread();
	__u32 window = ONCE(shared.window);
	__u16 op = site->counts, next;

	if (!thread) {
		lose(LOSS_BUSY, op != 0);
		return;
	}
	if (thread->window != window)
		*thread = (struct thread){ .window = window };
	if (op && was_dispatched(thread, op, REGS_STACK(ctx)))
		count(thread, op);
	next = is_taken(w, ctx, site) ? site->enters[1] : site->enters[0];
	if (site->is_call)
		await_return(thread, next, REGS_STACK(ctx));
	else
		thread->entering = next;
}
