/* Opens the files that a target names. The tracer is often root and the target is not, so the
 * target must not be able to lead it to a file that the target could not read itself. */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proc/process.h"

struct opening {
	int root;
	const char *path;
	bool own;
	uid_t uid;
	gid_t gid;
	int fd;		 /* or a negative errno */
	const char *why; /* where errno does not say it */
};

/* Raw system calls change the calling thread alone; libc's wrappers would change all of them. */
static bool become_target(const struct opening *opening)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct none[2] = { 0 };

	if (opening->uid != geteuid()) {
		if (syscall(SYS_setgroups, 0, NULL))
			return false;
		setfsgid(opening->gid);
		setfsuid(opening->uid);
		if ((uid_t)setfsuid(-1) != opening->uid || (gid_t)setfsgid(-1) != opening->gid)
			return false;
	}
	return opening->uid == 0 || !syscall(SYS_capset, &header, none);
}

static void *open_as_target(void *context)
{
	struct opening *opening = context;
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC | (opening->own ? O_NOFOLLOW : 0),
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	struct stat status;
	char again[48];
	int handle;

	opening->fd = -EPERM;
	if (!become_target(opening)) {
		opening->why = "reading as the target's user needs CAP_SETUID and CAP_SETGID";
		return NULL;
	}
	handle = syscall(SYS_openat2, opening->root, opening->path, &how, sizeof(how));
	if (handle < 0) {
		opening->fd = -errno;
		return NULL;
	}
	if (fstat(handle, &status) || !S_ISREG(status.st_mode)) {
		opening->why = "it is a symbolic link, a pipe or a device, not a regular file";
	} else if (opening->own && status.st_uid != opening->uid) {
		opening->why = "it belongs to another user than the target's";
	} else {
		snprintf(again, sizeof(again), "/proc/thread-self/fd/%d", handle);
		opening->fd = open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		if (opening->fd < 0)
			opening->fd = -errno;
	}
	close(handle);
	return NULL;
}

/* The ids that govern file access are the last of the four on the status line. */
static bool read_ids(const struct process *proc, struct process_root *root)
{
	char *status = process_proc_file(proc, "status", NULL);
	const char *ids = status ? strstr(status, "\nUid:") : NULL;
	bool found = ids && sscanf(ids, " Uid: %*u %*u %*u %u Gid: %*u %*u %*u %u", &root->uid,
				   &root->gid) == 2;

	free(status);
	return found;
}

int process_hold_root(const struct process *proc, struct process_root *root)
{
	int code;

	root->pid = proc->pid;
	root->fd = openat(proc->directory, "root", O_PATH | O_CLOEXEC);
	if (root->fd >= 0 && read_ids(proc, root))
		return 0;
	code = error_is_shortage(errno) ? -errno : -ESRCH;
	if (root->fd >= 0)
		close(root->fd);
	return root->fd = code;
}

int root_open_file(const struct process_root *root, const char *path, bool own, struct error *err)
{
	struct opening opening = { root->fd, path, own, root->uid, root->gid, .fd = root->fd };
	pthread_t thread;

	/* The thread's rights end with it, so there are none to restore. */
	if (root->fd >= 0 && (errno = pthread_create(&thread, NULL, open_as_target, &opening)))
		opening.fd = errno == EAGAIN ? -ENOMEM : -errno; /* no room for its stack */
	else if (root->fd >= 0)
		pthread_join(thread, NULL);
	if (opening.fd < 0)
		error_set(err, "cannot read %s of PID %d: %s", path, root->pid,
			  opening.why ?: strerror(-opening.fd));
	return opening.fd;
}

int process_open_file(const struct process *proc, const char *path, bool own, struct error *err)
{
	struct process_root root = { 0 };
	int fd;

	process_hold_root(proc, &root);
	fd = root_open_file(&root, path, own, err);
	if (root.fd >= 0)
		close(root.fd);
	return fd;
}
