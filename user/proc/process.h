/* A live process, held by descriptors so that a reused PID is never mistaken for it. Everything
 * here only reads. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/mem.h"

struct process {
	pid_t pid;
	pid_t inner_pid; /* in its own PID namespace */
	pid_t anchor;	 /* a live thread: the main one, unless that has ended before the others */
	int pidfd;	 /* readable once it has ended */
	int leader;	 /* /proc/PID */
	int directory;	 /* the anchor's folder in /proc, which is `leader` for the main thread */
	int memory;	 /* /proc/PID/mem, which stays with the program that ran at the open */
};

typedef VEC(pid_t) pid_list;

int process_open(struct process *proc, pid_t pid, struct error *err);
void process_close(struct process *proc);

bool process_has_ended(const struct process *proc);

/* False once the program that was running at process_open() has gone, by exit or by exec. */
bool process_has_memory(const struct process *proc);

/* Moves on to the program that the process runs now. */
void process_follow_exec(struct process *proc);

/* Moves on to another anchor, if that thread has ended. */
void process_follow_threads(struct process *proc);

/* Whether there is such a process, and it has not ended. It needs no descriptor. */
bool process_is_running(pid_t pid);

/* Whether it is this process, or another that runs the same file. */
bool process_is_tracer(pid_t pid);

/* Whether the process `other` runs the same file. */
bool process_shares_program(const struct process *proc, pid_t other);

/* Reads all of `size` bytes, or returns a negative errno. */
int process_read(const struct process *proc, uint64_t address, void *buffer, size_t size);

/* An unsigned number of `size` bytes; 0 if it cannot be read. */
static inline uint64_t process_number(const struct process *proc, uint64_t address, size_t size)
{
	uint64_t number = 0;

	return process_read(proc, address, &number, size) ? 0 : number;
}

static inline uint64_t process_word(const struct process *proc, uint64_t address)
{
	return process_number(proc, address, sizeof(uint64_t));
}

/* A file of /proc/PID, such as "cmdline", with a NUL added; to be freed. On failure NULL, and
 * errno says why. */
char *process_proc_file(const struct process *proc, const char *name, size_t *size);

/* A variable's value in the environment that it started with; to be freed. NULL if unset. */
char *process_getenv(const struct process *proc, const char *name);

/* The first number after `field` (such as "VmHWM") in its status file, or 0. */
uint64_t process_status_number(const struct process *proc, const char *field);

/* Its exit code (128 + N after signal N) once it has ended, or -1 where the kernel does not tell.
 */
int process_exit_code(const struct process *proc);

/* In seconds of the wall clock, to a hundredth; 0 if unknown. */
double process_start_time(const struct process *proc);

/* The CPU time of all its threads, ended ones too; 0 once it is gone. */
uint64_t process_cpu_ns(const struct process *proc);

/* These append to the list. */
void process_threads(const struct process *proc, pid_list *tids);
void process_children(const struct process *proc, pid_list *pids);

/* Opens a regular file for reading as the process would: under its root and with its user's
 * rights. Never blocks on a FIFO or opens a device. With `own`, the file must also belong to that
 * user and not be a symbolic link. Returns a descriptor or a negative errno. */
int process_open_file(const struct process *proc, const char *path, bool own, struct error *err);

/* What that needs of a process, so that it can be done after its end too. */
struct process_root {
	int fd; /* to be closed; or a negative errno, which process_hold_root() also returns */
	pid_t pid;
	uid_t uid;
	gid_t gid;
};

int process_hold_root(const struct process *proc, struct process_root *root);
int root_open_file(const struct process_root *root, const char *path, bool own, struct error *err);
