/* A thread as a walker sees it, so that it need not be the one that is running. */
#pragma once

#include "bpf/core/core.h"

/* The thread pointer, from which thread-local variables are found. An object that reads any field
 * of the kernel's makes the loader search the kernel's BTF, which adds some 2 ms to the start. */
static __always_inline __u64 thread_pointer(void)
{
	return TASK_TLS(bpf_get_current_task_btf());
}

/* The thread that a tick interrupted, with its user-mode registers also if it was in the kernel. */
static __always_inline const struct thread_ref *thread_at_tick(struct work *w)
{
	bpf_probe_read_kernel(&w->thread.regs, sizeof(w->thread.regs),
			      (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
	w->thread.tls = thread_pointer();
	w->thread.id = bpf_get_current_pid_tgid();
	w->thread.bias = own_process()->bias;
	return &w->thread;
}

/* The thread that hit a probe. `tls` is thread_pointer(), or 0 if the walker needs none. */
static __always_inline const struct thread_ref *thread_at_probe(struct work *w, struct pt_regs *ctx,
								__u64 tls)
{
	bpf_probe_read_kernel(&w->thread.regs, sizeof(w->thread.regs), ctx);
	w->thread.tls = tls;
	w->thread.id = bpf_get_current_pid_tgid();
	w->thread.bias = site_bias(ctx);
	return &w->thread;
}
