/* What the running kernel and the caller's rights allow. Features are tried, not guessed from the
 * version number. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Both came after the libbpf and the kernel headers that we build with. */
#define ATTACH_UPROBE_MULTI 48

struct kernel {
	bool btf;
	bool uprobe_multi;	   /* present, with a PID filter that covers every thread */
	bool preempts;		   /* it may switch threads in the middle of a probe's program */
	bool needs_live_tail_call; /* a dead one would not keep a probe off a per-CPU stack */
	int shortage; /* the errno, if vmscope lacked descriptors or memory to find all this out */
	char missing_rights[128]; /* such as "CAP_BPF, CAP_PERFMON"; empty if none is missing */
};

/* In the environment, VMSCOPE_LINKS=perf turns uprobe_multi off, and VMSCOPE_TAIL_CALL=live turns
 * needs_live_tail_call on. */
void kernel_inspect(struct kernel *kernel);

/* Fails, with the cause and the cure, if tracing cannot work. */
int kernel_check(const struct kernel *kernel, struct error *err);

/* The number in a file of /proc/sys or /sys, or a negative errno. */
long kernel_number(const char *path);

/* A perf event on one thread, on whichever CPU: its descriptor, or a negative errno. */
int kernel_open_event(struct perf_event_attr *attr, pid_t tid);

struct uprobe_multi {
	const char *path;
	const unsigned long *offsets, *semaphores;
	const unsigned long long *cookies;
	unsigned count;
	int pid;
};

/* A link's descriptor, or a negative errno. */
int kernel_link_uprobes(int program, const struct uprobe_multi *uprobes);
