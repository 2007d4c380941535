/* The few kernel types that bpf/ uses. libbpf finds each field's place in the running kernel's
 * BTF, so only the names have to be right. Outside the iterator it has only task_struct and what
 * that holds by value: see user/probe/task_types.h. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include "bpf/arch/arch.h"

/* Not relocated: this layout is the ABI's. */
struct bpf_perf_event_data {
	__u64 regs[PERF_REGS_WORDS];
	__u64 sample_period;
};

struct mm_struct;

struct seq_file;

struct upid {
	int nr;
} RELOCATED;

struct pid {
	unsigned int level;
	struct upid numbers[1];
} RELOCATED;

struct sched_entity {
	__u64 sum_exec_runtime;
} RELOCATED;

struct sched_info {
	unsigned long long run_delay;
} RELOCATED;

struct task_struct {
	struct thread_struct thread;
	struct mm_struct *mm;
	unsigned int __state, flags;
	int on_cpu, pid, tgid;
	unsigned long nvcsw, nivcsw;
	struct sched_entity se;
	struct sched_info sched_info;
	struct pid *thread_pid;
	char comm[16];
} RELOCATED;

/* An iterator's context is its list of arguments. Each relocated type costs a search of all BTF. */
struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};
