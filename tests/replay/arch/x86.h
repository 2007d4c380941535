/* ptrace on x86-64. */
#pragma once

#include <sys/user.h>

#define BREAKPOINT 0xcc
#define BREAKPOINT_MASK 0xffL
#define BREAKPOINT_ADVANCE 1 /* how far the thread has gone past it when it stops */

/* The registers that ptrace gives start with those of struct pt_regs. */
union traced_registers {
	struct user_regs_struct all;
	struct pt_regs regs;
};

static inline __u64 traced_tls(pid_t tid, const union traced_registers *traced)
{
	(void)tid;
	return traced->all.fs_base;
}
