#include "probe/looks.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "probe/probes.h"

#define READ_LOOKS 256

struct looks {
	const struct process *proc;
	struct bpf_link *link;
};

static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static struct bpf_object *loaded; /* does nothing without a link, and stays until the exit */

int looks_load(void)
{
	int code = 0;

	pthread_mutex_lock(&loading);
	if (!loaded) {
		struct bpf_object *object = probes_open_image("looks");

		code = object ? bpf_object__load(object) : -errno;
		if (code)
			bpf_object__close(object);
		else
			loaded = object;
	}
	pthread_mutex_unlock(&loading);
	return code;
}

static int attach(struct looks *looks)
{
	union bpf_iter_link_info one_process = { .task.pid = looks->proc->pid };
	LIBBPF_OPTS(bpf_iter_attach_opts, options, .link_info = &one_process,
		    .link_info_len = sizeof(one_process));
	int code;

	if (looks->proc->pid <= 0) /* the kernel would take that for "every process" */
		return -ESRCH;
	code = looks_load();
	if (code)
		return code;
	looks->link = bpf_program__attach_iter(bpf_object__next_program(loaded, NULL), &options);
	return looks->link ? 0 : -errno;
}

struct looks *looks_open(const struct process *proc, struct error *err)
{
	struct looks *looks = xcalloc(1, sizeof(*looks));
	int code;

	looks->proc = proc;
	code = attach(looks);
	if (!code)
		return looks;
	error_set_system(err, code, "the kernel would not list the threads of PID %d", proc->pid);
	looks_close(looks);
	return NULL;
}

void looks_take(struct looks *looks, look_list *threads)
{
	int fd = bpf_iter_create(bpf_link__fd(looks->link));
	size_t bytes = 0, size = sizeof(*threads->items);

	for (ssize_t got = fd >= 0; got > 0;) {
		threads->items = vec_reserve(threads->items, &threads->capacity,
					     bytes / size + READ_LOOKS, size);
		got = read(fd, (char *)threads->items + bytes, threads->capacity * size - bytes);
		bytes += got > 0 ? got : 0;
	}
	if (fd >= 0)
		close(fd);
	/* The link goes by PID. If the process is still there, the PID cannot have been reused. */
	threads->count = process_has_ended(looks->proc) ? 0 : bytes / size;
}

void looks_close(struct looks *looks)
{
	if (!looks)
		return;
	bpf_link__destroy(looks->link);
	free(looks);
}
