#include "probe/links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/uprobe.h"
#include "base/clock.h"

#define MAX_CLOSERS 8
#define UPROBE_REF_CTR_SHIFT 32 /* /sys/bus/event_source/devices/uprobe/format/ref_ctr_offset */

/* The link keeps the event alive. */
static int link_event(struct perf_event_attr *attr, pid_t tid, int program, uint64_t cookie)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
	int event, link;

	attr->size = sizeof(*attr);
	event = (int)syscall(SYS_perf_event_open, attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (event < 0)
		return -errno;
	link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);
	close(event);
	return link;
}

static int uprobe_event_type(void)
{
	FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "re");
	char text[16];
	int type;

	if (!file)
		return -EOPNOTSUPP;
	type = fgets(text, sizeof(text), file) ? (int)strtol(text, NULL, 10) : -EOPNOTSUPP;
	fclose(file);
	return type;
}

static int link_one_by_one(link_list *links, int program, const struct uprobe_multi *uprobes)
{
	int type = uprobe_event_type();

	for (unsigned i = 0; type >= 0 && i < uprobes->count; i++) {
		struct perf_event_attr attr = {
			.type = type,
			.config = uprobes->semaphores[i] << UPROBE_REF_CTR_SHIFT,
			.uprobe_path = (uintptr_t)uprobes->path,
			.probe_offset = uprobes->offsets[i],
		};
		int link = link_event(&attr, uprobes->pid, program, uprobes->cookies[i]);

		if (link < 0)
			return link;
		vec_push(links, link);
	}
	return type < 0 ? type : 0;
}

/* Links every site that has the same program as the first. */
static int link_program(link_list *links, const struct probes *probes, const struct binary *bin,
			const struct site *sites, size_t count, pid_t pid)
{
	uint64_t *offsets = xcalloc(count, 8), *semaphores = xcalloc(count, 8);
	unsigned long long *cookies = xcalloc(count, 8);
	char path[32];
	struct uprobe_multi uprobes = { path, offsets, semaphores, cookies, 0, pid };
	int program = probes_program(probes, sites->program), code = 0;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", binary_fd(bin));
	for (const struct site *site = sites; !code && site < sites + count; site++) {
		if (strcmp(site->program, sites->program) != 0)
			continue;
		code = binary_offset_of(bin, site->address, &offsets[uprobes.count]);
		if (!code && site->semaphore)
			code = binary_offset_of(bin, site->semaphore, &semaphores[uprobes.count]);
		cookies[uprobes.count++] =
			site->address << COOKIE_ADDRESS_SHIFT | site->value |
			(uprobe_effect(bin, site->address) == UPROBE_EMULATED ? 0 : COOKIE_STEPPED);
	}
	if (!code && !probes_kernel(probes)->uprobe_multi)
		code = link_one_by_one(links, program, &uprobes);
	else if (!code && (code = kernel_link_uprobes(program, &uprobes)) >= 0)
		vec_push(links, code);
	free(offsets);
	free(semaphores);
	free(cookies);
	return code < 0 ? code : 0;
}

static int explain(int code, const char *what, pid_t pid, const char *capability, struct error *err)
{
	error_set(err, "cannot attach %s to PID %d: %s", what, pid,
		  code == -EFAULT ? "a probe lies outside its file" : strerror(-code));
	if (code == -EPERM || code == -EACCES)
		error_hint(err, "run vmscope as root, or give it %s", capability);
	else if (code == -EMFILE)
		error_hint(err, "raise the limit on open files: ulimit -n");
	return code;
}

int links_add_sites(link_list *links, const struct probes *probes, const struct binary *bin,
		    const struct site *sites, size_t count, pid_t pid, struct error *err)
{
	if (pid <= 0) /* the kernel would take that for "every process" */
		return fail(err, -ESRCH, "there is no process to attach to");
	for (size_t i = 0; i < count; i++) {
		int code = uprobe_check(bin, sites[i].address, err);

		if (code)
			return code;
	}
	for (size_t i = 0; i < count; i++) {
		size_t first = 0;
		int code;

		while (strcmp(sites[first].program, sites[i].program) != 0)
			first++;
		code = first == i ? link_program(links, probes, bin, sites + i, count - i, pid) : 0;
		if (code)
			return explain(code, "probes", pid,
				       "CAP_SYS_ADMIN, which uprobes need on this kernel", err);
	}
	return 0;
}

static bool contains(const pid_list *tids, size_t count, pid_t tid)
{
	for (size_t i = 0; i < count; i++)
		if (tids->items[i] == tid)
			return true;
	return false;
}

int links_add_clocks(link_list *links, const struct probes *probes, const char *program,
		     const struct process *proc, unsigned rate, struct error *err)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = NS_PER_SECOND / rate,
		.inherit = 1,
		.inherit_thread = 1,
	};
	pid_list tids = { 0 };
	int code = 0;

	/* A second pass finds threads that were started by one that had no clock yet. */
	for (int pass = 0; pass < 2 && !code; pass++) {
		size_t known = tids.count;

		process_threads(proc, &tids);
		for (size_t i = known; i < tids.count && !code; i++) {
			int link;

			if (contains(&tids, known, tids.items[i]))
				continue;
			link = link_event(&attr, tids.items[i], probes_program(probes, program),
					  pass);
			if (link >= 0)
				vec_push(links, link);
			else if (link != -ESRCH)
				code = explain(
					link, "a CPU clock", proc->pid,
					"CAP_PERFMON (with kernel.perf_event_paranoid above 2, "
					"CAP_SYS_ADMIN)",
					err);
		}
	}
	vec_free(&tids);
	return code;
}

static void *close_all(void *context)
{
	link_list *links = context;

	vec_each(link, links)
		close(*link);
	vec_free(links);
	free(links);
	return NULL;
}

static size_t closers_for(const link_list *links)
{
	return links->count < MAX_CLOSERS ? links->count : MAX_CLOSERS;
}

static void close_in_shares(link_list *links, size_t closers)
{
	for (size_t first = 0; first < closers; first++) {
		link_list *share = xcalloc(1, sizeof(*share));
		pthread_t thread;

		for (size_t i = first; i < links->count; i += closers)
			vec_push(share, links->items[i]);
		if (pthread_create(&thread, NULL, close_all, share))
			close_all(share);
		else
			pthread_detach(thread);
	}
	vec_free(links);
}

void links_close(link_list *links)
{
	close_in_shares(links, closers_for(links));
}

/* Each closer gets one write end of a pipe, last in its share. */
int links_close_watched(link_list *links)
{
	size_t closers = closers_for(links);
	int ends[2] = { -1, -1 };

	if (links->count && !pipe2(ends, O_CLOEXEC)) {
		for (size_t i = 0; i < closers; i++)
			vec_push(links, fcntl(ends[1], F_DUPFD_CLOEXEC, 0));
		close(ends[1]);
	}
	close_in_shares(links, closers);
	return ends[0];
}
