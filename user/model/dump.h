/* Where every thread of some processes is at one moment. */
#pragma once

#include "model/recording.h"

/* A thread or, with --tasks, a suspended task. All pointers come from one `struct symbols`. */
struct dump_row {
	int32_t pid, tid; /* a task's thread may be unknown: 0 */
	const char *thread, *syscall;
	const char *task; /* for a thread: the one that it is running, or NULL */
	VEC(const char *) awaited_by;
	const struct stack *stack;
	enum activity activity;
	bool is_suspended; /* it is a task */
	bool holds_gil;
	bool truncated; /* the stack's outer frames are missing */
	bool unread;	/* its stack changed during every read, so it has none */
};

struct dump {
	struct recording about; /* only its symbols, target and warnings are in use */
	bool has_tasks;
	VEC(struct dump_row) rows;
};

static inline void dump_free(struct dump *dump)
{
	vec_each(row, &dump->rows)
		vec_free(&row->awaited_by);
	vec_free(&dump->rows);
	recording_free(&dump->about);
}
