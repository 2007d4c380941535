/* The few kernel types that bpf/ uses. libbpf finds each field's place in the running kernel's
 * BTF, so only the names have to be right. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include "bpf/arch/arch.h"

/* Not relocated: this layout is the ABI's. */
struct bpf_perf_event_data {
	struct pt_regs regs;
	__u64 sample_period;
};

struct mm_struct;

struct task_struct {
	struct thread_struct thread;
	struct mm_struct *mm;
} __attribute__((preserve_access_index));
