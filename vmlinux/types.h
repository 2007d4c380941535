/* The few kernel types that bpf/ uses. libbpf finds each field's place in the running kernel's
 * BTF, so only the names have to be right. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

/* Not relocated: this layout is the x86-64 ABI's. */
struct pt_regs {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp, ss;
};

struct bpf_perf_event_data;

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_struct {
	unsigned long fsbase;
};

struct mm_struct;

struct task_struct {
	struct thread_struct thread;
	struct mm_struct *mm;
};

#pragma clang attribute pop
