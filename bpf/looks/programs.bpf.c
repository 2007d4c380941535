/* An iterator over the threads of one process. It runs in the tracer, and reads only the kernel's
 * own records, so the threads lose nothing to it. */
#include "vmlinux/types.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/thread_abi.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* From the kernel's linux/sched.h. */
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_WAKING 0x200
#define PF_IO_WORKER 0x10

static __always_inline __u32 inner_tid(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	int tid = 0;

	bpf_probe_read_kernel(&tid, sizeof(tid),
			      (char *)&pid->numbers[0].nr +
				      (__u64)(BPF_CORE_READ(pid, level) & 0x3f) *
					      bpf_core_field_size(pid->numbers[0]));
	return tid;
}

static __always_inline __u64 switches(const volatile struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

static __always_inline enum run_state state_of(struct task_struct *task)
{
	unsigned state = task->__state;

	if (BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu)) /* its width differs between kernels */
		return THREAD_ON_CPU;
	if (!state || state == TASK_WAKING)
		return THREAD_RUNNABLE;
	if (state & TASK_STOPPED_OR_TRACED)
		return THREAD_STOPPED;
	return state & TASK_UNINTERRUPTIBLE ? THREAD_IN_DEVICE : THREAD_ASLEEP;
}

SEC("iter/task") int look(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct thread_look seen = { 0 };

	/* An io_uring worker has a copy of its creator's thread pointer, and runs no user code. */
	if (!task || !task->mm || task->flags & PF_IO_WORKER)
		return 0;
	seen.switches = switches(task);
	bpf_probe_read_kernel(&seen.ref.regs, sizeof(seen.ref.regs),
			      (void *)bpf_task_pt_regs(task));
	seen.ref.tls = TASK_TLS(task);
	seen.state = state_of(task);
	if (switches(task) != seen.switches)
		seen.state = THREAD_ON_CPU;
	seen.ref.id = (__u64)task->tgid << 32 | task->pid;
	if (bpf_core_field_exists(task->sched_info.run_delay))
		seen.queued_ns = task->sched_info.run_delay;
	seen.tid = inner_tid(task);
	bpf_probe_read_kernel_str(seen.name, sizeof(seen.name), task->comm);
	bpf_seq_write(ctx->meta->seq, &seen, sizeof(seen));
	return 0;
}
