/* The CPU that the programs are built for. Only files in a folder named arch/ name a register. */
#pragma once

#include <linux/types.h>

/* For a type of the kernel's, whose fields libbpf finds in the running kernel's BTF. */
#ifdef __bpf__
#define RELOCATED __attribute__((preserve_access_index))
#else
#define RELOCATED
#endif

enum call_kind {
	CALL_NONE,
	CALL_DIRECT,
	CALL_BY_MEMORY,
	CALL_BY_REGISTER,
};

/* BPF, and a replay of another CPU's snapshot, are told which it is. */
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define IS_ARM64 1
#include "bpf/arch/arm64.h"
#else
#define IS_ARM64 0
#include "bpf/arch/x86.h"
#endif
