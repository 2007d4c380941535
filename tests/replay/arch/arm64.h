/* ptrace on arm64. */
#pragma once

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#define BREAKPOINT 0xd4200000L
#define BREAKPOINT_MASK 0xffffffffL
#define BREAKPOINT_ADVANCE 0

union traced_registers {
	struct user_regs_struct all;
	struct pt_regs regs;
};

static inline __u64 traced_tls(pid_t tid, const union traced_registers *traced)
{
	__u64 tls = 0;

	(void)traced;
	ptrace(PTRACE_GETREGSET, tid, NT_ARM_TLS, &(struct iovec){ &tls, sizeof(tls) });
	return tls;
}
