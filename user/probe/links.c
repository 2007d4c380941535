#include "probe/links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "arch/uprobe.h"
#include "probe/closer.h"

#define UPROBE_TYPE_PATH "/sys/bus/event_source/devices/uprobe/type"
#define UPROBE_REF_CTR_SHIFT 32 /* /sys/bus/event_source/devices/uprobe/format/ref_ctr_offset */
/* After it has removed one link's traps the kernel waits for tens of milliseconds, and the next
 * link's would stay that long. So several children share them. */
#define MAX_CLOSERS 8

/* The sites of one program in one file. */
struct group {
	int program;
	char path[32];
	VEC(unsigned long) offsets, semaphores;
	VEC(unsigned long long) cookies;
};

struct links {
	const struct probes *probes;
	long event_type; /* of perf's uprobes; 0 with uprobe_multi */
	VEC(struct group) groups;
	size_t sites;
	int *fds; /* with room for one a site */
	size_t open;
	struct closer *closers;
};

struct links *links_new(const struct probes *probes)
{
	struct links *links = xcalloc(1, sizeof(*links));

	links->probes = probes;
	return links;
}

static int add_site(struct group *group, const struct binary *bin, const struct site *site,
		    struct error *err)
{
	uint64_t offset, semaphore = 0;
	int code = uprobe_check(bin, site->address, err);

	if (code)
		return code;
	if (binary_offset_of(bin, site->address, &offset) ||
	    (site->semaphore && binary_offset_of(bin, site->semaphore, &semaphore)))
		return fail(err, -EFAULT, "cannot attach probes: one lies outside its file");
	vec_push(&group->offsets, offset);
	vec_push(&group->semaphores, semaphore);
	vec_push(&group->cookies,
		 site->address << COOKIE_ADDRESS_SHIFT | site->value |
			 (uprobe_effect(bin, site->address) == UPROBE_EMULATED ? 0
									       : COOKIE_STEPPED));
	return 0;
}

static struct group *group_of(struct links *links, const struct binary *bin, const char *program)
{
	struct group wanted = { .program = probes_program(links->probes, program) };

	snprintf(wanted.path, sizeof(wanted.path), "/proc/self/fd/%d", binary_fd(bin));
	vec_each(group, &links->groups)
		if (group->program == wanted.program && !strcmp(group->path, wanted.path))
			return group;
	vec_push(&links->groups, wanted);
	return &links->groups.items[links->groups.count - 1];
}

int links_add(struct links *links, const struct binary *bin, const struct site *sites, size_t count,
	      struct error *err)
{
	int code = 0;

	if (!probes_kernel(links->probes)->uprobe_multi)
		links->event_type = kernel_number(UPROBE_TYPE_PATH);
	if (links->event_type < 0)
		return fail_system(err, (int)links->event_type,
				   "cannot find the kernel's uprobes in " UPROBE_TYPE_PATH);
	links->sites += count;
	links->fds = xrealloc(links->fds, links->sites + 1, sizeof(*links->fds));
	for (const struct site *site = sites; !code && site < sites + count; site++)
		code = add_site(group_of(links, bin, site->program), bin, site, err);
	return code;
}

void links_free(struct links *links)
{
	if (!links)
		return;
	links_close(links);
	links_are_gone(links, true);
	vec_each(group, &links->groups) {
		vec_free(&group->offsets);
		vec_free(&group->semaphores);
		vec_free(&group->cookies);
	}
	vec_free(&links->groups);
	free(links->fds);
	free(links);
}

static int keep(struct links *links, int fd)
{
	if (fd < 0)
		return fd;
	links->fds[links->open++] = fd;
	return 0;
}

/* The link keeps its event alive. */
static int link_site(struct links *links, const struct group *group, size_t i, pid_t pid)
{
	LIBBPF_OPTS(bpf_link_create_opts, options,
		    .perf_event.bpf_cookie = group->cookies.items[i]);
	struct perf_event_attr attr = {
		.type = links->event_type,
		.config = group->semaphores.items[i] << UPROBE_REF_CTR_SHIFT,
		.uprobe_path = (uintptr_t)group->path,
		.probe_offset = group->offsets.items[i],
	};
	int event = kernel_open_event(&attr, pid), link;

	if (event < 0)
		return event;
	link = bpf_link_create(group->program, event, BPF_PERF_EVENT, &options);
	if (link < 0)
		keep(links, event); /* it has its trap already */
	else
		close(event);
	return keep(links, link);
}

static int link_group(struct links *links, const struct group *group, pid_t pid)
{
	const struct uprobe_multi uprobes = {
		group->path,	      group->offsets.items, group->semaphores.items,
		group->cookies.items, group->offsets.count, pid
	};
	int code = 0;

	if (!links->event_type)
		return keep(links, kernel_link_uprobes(group->program, &uprobes));
	for (size_t i = 0; !code && i < group->offsets.count; i++)
		code = link_site(links, group, i, pid);
	return code;
}

int links_open(struct links *links, pid_t pid)
{
	int code = pid > 0 ? 0 : -ESRCH; /* the kernel would take that for "every process" */

	for (size_t i = 0; !code && i < links->groups.count; i++)
		code = link_group(links, &links->groups.items[i], pid);
	if (code)
		links_close(links);
	return code;
}

int links_explain(int code, pid_t pid, struct error *err)
{
	error_set_system(err, code, "cannot attach probes to PID %d", pid);
	if (code == -EPERM || code == -EACCES)
		error_hint(err, "run vmscope as root, or give it CAP_SYS_ADMIN, which uprobes need "
				"on this kernel");
	return code;
}

bool links_are_open(const struct links *links)
{
	return links->open;
}

void links_close(struct links *links)
{
	size_t count = links->open;

	links->open = 0;
	closers_start(&links->closers, links->fds, count, MAX_CLOSERS);
	closers_reap(&links->closers, false);
}

bool links_are_gone(struct links *links, bool wait)
{
	return closers_reap(&links->closers, wait);
}
