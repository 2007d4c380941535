/* A thread as the BPF programs and the loader both see it. */
#pragma once

#include "bpf/arch/arch.h"

/* What a walk starts from. */
struct thread_ref {
	struct pt_regs regs; /* in user mode */
	__u64 tls;	     /* the thread pointer */
	__u64 id;	     /* the process's id in the upper half, the thread's in the lower */
	__u64 bias;	     /* run-time minus link-time address in the plan's module */
	/* Only on the host: if not 0, a suspended context of the VM's own, which is to be walked in
	 * place of what the thread runs. The adapter that names it knows what it is. */
	__u64 context;
};

enum run_state {
	THREAD_ON_CPU,
	THREAD_RUNNABLE,
	THREAD_ASLEEP,
	THREAD_IN_DEVICE, /* uninterruptibly */
	THREAD_STOPPED,
};

/* One thread at one moment. Unless it is on a CPU, its registers and its stack stay as they are for
 * as long as `switches` does. */
struct thread_look {
	struct thread_ref ref;
	__u64 switches;	 /* how often it has left a CPU */
	__u64 queued_ns; /* its time so far in waiting for one; 0 if the kernel does not keep that
			  */
	__u32 tid;	 /* in its own PID namespace */
	__u32 state;
	char name[16];
};
