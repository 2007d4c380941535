/* What the running kernel and the caller's rights allow. Features are tried, not guessed from the
 * version number. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Both came after the libbpf and the kernel headers that we build with. */
#define ATTACH_UPROBE_MULTI 48

struct kernel {
	bool btf;
	bool uprobe_multi;	   /* present, with a PID filter that covers every thread */
	bool preempts;		   /* it may switch threads in the middle of a probe's program */
	bool needs_live_tail_call; /* a dead one would not keep a probe off a per-CPU stack */
	char missing_rights[128];  /* such as "CAP_BPF, CAP_PERFMON"; empty if none is missing */
};

/* In the environment, VMSCOPE_LINKS=perf turns uprobe_multi off, and VMSCOPE_TAIL_CALL=live turns
 * needs_live_tail_call on. */
void kernel_inspect(struct kernel *kernel);

/* Fails, with the cause and the cure, if tracing cannot work. */
int kernel_check(const struct kernel *kernel, struct error *err);

/* Returns once every BPF program that was running has finished. Takes some milliseconds. */
void kernel_await_programs(void);

struct uprobe_multi {
	const char *path;
	const unsigned long *offsets, *semaphores;
	const unsigned long long *cookies;
	unsigned count;
	int pid;
};

/* A link's descriptor, or a negative errno. */
int kernel_link_uprobes(int program, const struct uprobe_multi *uprobes);
