#include "proc/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "bpf/arch/arch.h"

#define START_TIME_FIELD 22 /* of /proc/PID/stat */
#define MAX_PROC_FILE (64 << 20)

char *process_proc_file(const struct process *proc, const char *name, size_t *size)
{
	int fd = openat(proc->directory, name, O_RDONLY | O_CLOEXEC);
	size_t used = 0, capacity = 0;
	char *text = NULL;
	ssize_t got;
	int code;

	if (fd < 0)
		return NULL;
	do {
		text = vec_reserve(text, &capacity, used + 4097, 1);
		got = read(fd, text + used, capacity - used - 1);
		used += got > 0 ? got : 0;
	} while (got > 0 && used < MAX_PROC_FILE);
	code = got < 0 ? errno : EFBIG;
	close(fd);
	if (got) {
		free(text);
		errno = code;
		return NULL;
	}
	text[used] = '\0';
	if (size)
		*size = used;
	return text;
}

/* The first or the last number on a line of the status file. */
static uint64_t status_number(const struct process *proc, const char *field, bool last)
{
	char *status = process_proc_file(proc, "status", NULL), *label = xasprintf("\n%s:", field);
	char *next = status ? strstr(status, label) : NULL;
	uint64_t number = 0;

	if (next) {
		next += strlen(label);
		do
			number = strtoull(next + 1, &next, 10);
		while (last && *next == '\t');
	}
	free(label);
	free(status);
	return number;
}

uint64_t process_status_number(const struct process *proc, const char *field)
{
	return status_number(proc, field, false);
}

static int open_folder(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", pid);
	return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* A thread that has ended keeps its folder for a while, without its memory and its files. */
static bool has_program(int directory, const char *link)
{
	char byte;

	return readlinkat(directory, link, &byte, 1) >= 0 || (errno != ENOENT && errno != ESRCH);
}

static void set_anchor(struct process *proc, pid_t tid, int directory)
{
	if (proc->directory != proc->leader)
		close(proc->directory);
	proc->anchor = tid;
	proc->directory = directory;
}

/* Only /proc/TID has map_files, and /proc/PID/task/TID has not. A TID could have been reused by
 * the time that it is open, so its process is checked then. */
static bool try_anchor(struct process *proc, pid_t tid)
{
	struct process thread = { .directory = open_folder(tid) };

	if (thread.directory < 0)
		return false;
	if (has_program(thread.directory, "exe") &&
	    process_status_number(&thread, "Tgid") == (uint64_t)proc->pid &&
	    !process_has_ended(proc)) {
		set_anchor(proc, tid, thread.directory);
		return true;
	}
	close(thread.directory);
	return false;
}

void process_follow_threads(struct process *proc)
{
	pid_list tids = { 0 };

	/* A thread that execs becomes the main one. */
	if (has_program(proc->leader, "exe")) {
		set_anchor(proc, proc->pid, proc->leader);
		return;
	}
	if (has_program(proc->directory, "exe"))
		return;
	process_threads(proc, &tids);
	vec_each(tid, &tids)
		if (try_anchor(proc, *tid))
			break;
	vec_free(&tids);
}

static int explain(int code, pid_t pid, struct error *err)
{
	if (code == -ENOENT || code == -ESRCH)
		return fail_hint(err, -ESRCH, "`pgrep -a NAME` lists the PIDs of running programs",
				 "no running process has PID %d", pid);
	if (code == -EACCES || code == -EPERM)
		return fail_hint(
			err, code,
			"run vmscope as root, or give it CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH",
			"no permission to read PID %d", pid);
	return fail_system(err, code, "cannot open PID %d", pid);
}

static int open_handles(struct process *proc, struct error *err)
{
	pid_t pid = proc->pid, owner;
	int code;

	proc->pidfd = pidfd_open(pid, 0);
	code = proc->pidfd < 0 ? -errno : 0;
	proc->directory = proc->leader = open_folder(pid);
	if (proc->leader < 0)
		return explain(-errno, pid, err);
	if (code && (owner = (pid_t)process_status_number(proc, "Tgid")) && owner != pid) {
		error_set(err, "%d is a thread, not a process", pid);
		error_hint(err, "give its process: -p %d", owner);
		return -EINVAL;
	}
	if (code || process_has_ended(proc))
		return explain(code ?: -ESRCH, pid, err);
	process_follow_threads(proc);
	proc->memory = openat(proc->directory, "mem", O_RDONLY | O_CLOEXEC);
	if (proc->memory < 0 && errno == ESRCH)
		return fail(err, -ESRCH,
			    "PID %d runs no program: it is exiting, or a kernel thread", pid);
	return proc->memory < 0 ? explain(-errno, pid, err) : 0;
}

int process_open(struct process *proc, pid_t pid, struct error *err)
{
	int code;

	*proc = (struct process){ pid, .anchor = pid, .leader = -1, .directory = -1, .memory = -1 };
	code = open_handles(proc, err);
	if (code)
		process_close(proc);
	else
		proc->inner_pid = status_number(proc, "NStgid", true) ?: (uint64_t)pid;
	return code;
}

void process_close(struct process *proc)
{
	int *fds[] = { &proc->pidfd, &proc->leader, &proc->memory };

	set_anchor(proc, proc->pid, -1);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		if (*fds[i] >= 0)
			close(*fds[i]);
		*fds[i] = -1;
	}
}

bool process_is_running(pid_t pid)
{
	char link[32];

	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	return has_program(AT_FDCWD, link);
}

static bool runs_program(pid_t pid, int folder, const char *program)
{
	struct stat own, theirs;
	char link[32];

	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	return !fstatat(folder, program, &own, 0) && !stat(link, &theirs) &&
	       own.st_dev == theirs.st_dev && own.st_ino == theirs.st_ino;
}

bool process_is_tracer(pid_t pid)
{
	return runs_program(pid, AT_FDCWD, "/proc/self/exe");
}

bool process_shares_program(const struct process *proc, pid_t other)
{
	return runs_program(other, proc->directory, "exe");
}

bool process_has_ended(const struct process *proc)
{
	return poll(&(struct pollfd){ proc->pidfd, POLLIN, 0 }, 1, 0) > 0;
}

bool process_has_memory(const struct process *proc)
{
	char byte;

	/* An unmapped address is an error while there is an address space, and end-of-file after.
	 */
	return pread(proc->memory, &byte, 1, 0) != 0;
}

void process_follow_exec(struct process *proc)
{
	int memory;

	process_follow_threads(proc);
	memory = openat(proc->directory, "mem", O_RDONLY | O_CLOEXEC);
	if (memory >= 0) {
		close(proc->memory);
		proc->memory = memory;
	}
}

int process_read(const struct process *proc, uint64_t address, void *buffer, size_t size)
{
	ssize_t got = pread(proc->memory, buffer, size, (off_t)DATA_ADDRESS(address));

	/* What is read next must be no older, as when this was a count of it. */
	atomic_thread_fence(memory_order_acquire);
	if (got == (ssize_t)size)
		return 0;
	return got ? -EFAULT : -ESRCH;
}

char *process_getenv(const struct process *proc, const char *name)
{
	size_t size = 0, length = strlen(name);
	char *all = process_proc_file(proc, "environ", &size), *value = NULL;

	for (size_t at = 0; all && at < size && !value; at += strlen(all + at) + 1)
		if (!strncmp(all + at, name, length) && all[at + length] == '=')
			value = xstrdup(all + at + length + 1);
	free(all);
	return value;
}

/* The wait status, from /proc while the process is a zombie. */
static int zombie_status(const struct process *proc)
{
	char *stat =
		process_proc_file(&(struct process){ .directory = proc->leader }, "stat", NULL);
	char *last = stat ? strrchr(stat, ' ') : NULL;
	int status = last ? (int)strtol(last, NULL, 10) : -1;

	free(stat);
	return status;
}

/* The wait status once its parent has reaped it: PIDFD_GET_INFO, which has it from Linux 6.15. */
static int reaped_status(const struct process *proc)
{
	enum {
		INFO_EXIT = 1 << 3
	};
	struct {
		uint64_t mask, cgroup;
		uint32_t ids[11];
		int32_t status;
	} info = { .mask = INFO_EXIT };

	if (ioctl(proc->pidfd, _IOWR(0xff, 11, info), &info) || !(info.mask & INFO_EXIT))
		return -1;
	return info.status;
}

int process_exit_code(const struct process *proc)
{
	int status;

	if (!process_has_ended(proc))
		return -1;
	status = zombie_status(proc);
	if (status < 0)
		status = reaped_status(proc);
	if (status < 0)
		return -1;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void process_threads(const struct process *proc, pid_list *tids)
{
	int fd = openat(proc->leader, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *tasks = fd < 0 ? NULL : fdopendir(fd);
	struct dirent *entry;

	if (!tasks)
		return;
	while ((entry = readdir(tasks)))
		if (entry->d_name[0] != '.')
			vec_push(tids, (pid_t)strtol(entry->d_name, NULL, 10));
	closedir(tasks);
}

void process_children(const struct process *proc, pid_list *pids)
{
	pid_list tids = { 0 };

	process_threads(proc, &tids);
	vec_each(tid, &tids) {
		char name[48], *list, *next;
		pid_t child;

		snprintf(name, sizeof(name), "task/%d/children", *tid);
		next = list = process_proc_file(proc, name, NULL);
		while (list && (child = (pid_t)strtol(next, &next, 10)) > 0)
			vec_push(pids, child);
		free(list);
	}
	vec_free(&tids);
}

uint64_t process_cpu_ns(const struct process *proc)
{
	struct timespec time;
	clockid_t clock;

	if (clock_getcpuclockid(proc->pid, &clock) || clock_gettime(clock, &time))
		return 0;
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

double process_start_time(const struct process *proc)
{
	char *stat = process_proc_file(proc, "stat", NULL), *at = stat ? strrchr(stat, ')') : NULL;
	struct timespec up, now;
	double started = 0;

	for (int field = 2; at && field < START_TIME_FIELD; field++)
		at = strchr(at + 1, ' ');
	if (at && !clock_gettime(CLOCK_BOOTTIME, &up) && !clock_gettime(CLOCK_REALTIME, &now))
		started = (double)(now.tv_sec - up.tv_sec) +
			  (double)(now.tv_nsec - up.tv_nsec) / 1e9 +
			  strtod(at, NULL) / (double)sysconf(_SC_CLK_TCK);
	free(stat);
	return started;
}
