/* The few kernel types that bpf/ uses. libbpf finds each field's place in the running kernel's
 * BTF, so only the names have to be right. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include "bpf/arch/arch.h"

struct bpf_perf_event_data;

struct mm_struct;

struct task_struct {
	struct thread_struct thread;
	struct mm_struct *mm;
} __attribute__((preserve_access_index));
