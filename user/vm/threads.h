/* What only the VM knows of its threads and its suspended tasks. */
#pragma once

#include "bpf/thread_abi.h"
#include "model/activity.h"
#include "vm/instance.h"

/* A question about one thread, which may be running meanwhile. */
struct guest_thread {
	const struct thread_ref *ref;
	uint32_t tid;	/* as the thread itself knows it */
	uint64_t futex; /* the one that it waits on, or 0 */
	uint64_t state; /* what the walker's THREAD_STATE() gives */
	bool wants_name;

	/* The adapter may change these. */
	enum activity activity; /* so far, what its system call says */
	bool holds_gil;
	char *name; /* the one that the program gave it, from malloc; NULL leaves the kernel's */
};

/* A coroutine task, greenlet or fiber. */
struct guest_task {
	char *name;	 /* from malloc */
	uint32_t tid;	 /* the thread that it belongs to, or 0 */
	bool is_running; /* on that thread; it then has no contexts */
	bool is_cut;	 /* it has more contexts further out */
	/* Each is walked as a thread_ref's `context`. Innermost first; together they are its stack.
	 */
	VEC(uint64_t) contexts;
	VEC(size_t) awaited_by; /* indexes of tasks in the same list */
};

typedef VEC(struct guest_task) task_list;

/* These call the adapter's functions, if it has them. */
void instance_threads(struct instance *instance, struct guest_thread *threads, size_t count);
bool instance_tasks(struct instance *instance, const struct guest_thread *threads, size_t count,
		    task_list *tasks);

void tasks_free(task_list *tasks);
