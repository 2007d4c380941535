#include "output/dump.h"

#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "output/words.h"

#define MOST_NAMED 8 /* of a group's members */

/* Rows that read alike but for their names. */
struct group {
	struct group_key {
		const struct stack *stack;
		const char *syscall, *waiter;
		int32_t pid;
		enum activity activity;
		bool is_suspended, holds_gil, truncated, unread;
	} key;
	VEC(const struct dump_row *) members;
	UT_hash_handle hh;
};

static void join_group(struct group **groups, const struct dump_row *row)
{
	struct group_key key;
	struct group *group;

	memset(&key, 0, sizeof(key)); /* it is compared as bytes */
	key.stack = row->stack;
	key.syscall = row->syscall;
	key.waiter = row->awaited_by.count == 1 ? row->awaited_by.items[0]
						: (const char *)row->awaited_by.items;
	key.pid = row->pid;
	key.activity = row->activity;
	key.is_suspended = row->is_suspended;
	key.holds_gil = row->holds_gil;
	key.truncated = row->truncated;
	key.unread = row->unread;
	HASH_FIND(hh, *groups, &key, sizeof(key), group);
	if (!group) {
		group = xcalloc(1, sizeof(*group));
		memcpy(&group->key, &key, sizeof(key));
		HASH_ADD(hh, *groups, key, sizeof(key), group);
	}
	vec_push(&group->members, row);
}

static void put_text(FILE *out, const char *before, const char *text, const char *after)
{
	char *printable = text_printable(text ?: "");

	fprintf(out, "%s%s%s", before, printable, after);
	free(printable);
}

static void put_members(FILE *out, const struct group *group)
{
	size_t count = group->members.count;

	if (count > 1)
		fprintf(out, "%zu %s", count, group->key.is_suspended ? "tasks" : "threads");
	else
		fputs(group->key.is_suspended ? "Task" : "Thread", out);
	for (size_t i = 0; i < count && i < MOST_NAMED; i++) {
		const struct dump_row *row = group->members.items[i];

		fputs(i ? "," : count > 1 ? ":" : "", out);
		if (!row->is_suspended)
			fprintf(out, " %d", row->tid);
		put_text(out, " \"", row->is_suspended ? row->task : row->thread, "\"");
		if (!row->is_suspended && row->task)
			put_text(out, " in task \"", row->task, "\"");
	}
	if (count > MOST_NAMED)
		fprintf(out, " and %zu more", count - MOST_NAMED);
}

static void put_state(FILE *out, const struct dump_row *row)
{
	char *state = say_activity(row->activity);

	fputs(row->is_suspended ? "suspended" : state, out);
	free(state);
	if (row->syscall)
		fprintf(out, " (%s)", row->syscall);
	if (row->holds_gil)
		fputs(", holds the GIL", out);
	vec_each(waiter, &row->awaited_by)
		put_text(out, waiter == row->awaited_by.items ? ", awaited by \"" : ", \"", *waiter,
			 "\"");
}

static void put_group(FILE *out, const struct group *group)
{
	const struct dump_row *row = group->members.items[0];

	fputc('\n', out);
	put_members(out, group);
	fputs(group->members.count > 1 ? "\n  " : ": ", out);
	put_state(out, row);
	fputc('\n', out);
	for (const struct stack *stack = row->stack; stack; stack = stack->caller) {
		char *frame = say_frame(stack->frame);

		put_text(out, "    ", frame, "\n");
		free(frame);
	}
	if (row->unread)
		fputs("    (its stack changed during every read)\n", out);
	else if (row->truncated)
		fputs("    (the frames further out are missing)\n", out);
	else if (!row->stack)
		fputs("    (no frames of the VM's own language)\n", out);
}

static void free_group(struct group *group)
{
	vec_free(&group->members);
	free(group);
}

static void put_title(FILE *out, const struct recording *about)
{
	const struct target_facts *target = &about->target;
	char *several;

	if (target->pid) {
		fprintf(out, "PID %d", target->pid);
		put_text(out, target->vm ? ", " : "", target->vm, "");
		put_text(out, target->version ? " " : "", target->version,
			 target->unverified ? " (unverified build)\n" : "\n");
		return;
	}
	several = say_target(about);
	put_text(out, "", several, "\n");
	free(several);
}

static void put_process(FILE *out, const struct recording *about, int pid)
{
	const struct traced_process *process = recording_process(about, pid);

	fprintf(out, "\nPID %d", pid);
	put_text(out, process ? ", " : "", process ? process->vm : NULL, "\n");
}

void dump_write_text(FILE *out, const struct dump *dump)
{
	struct group *groups = NULL;
	int32_t pid = dump->about.target.pid;

	put_title(out, &dump->about);
	vec_each(row, &dump->rows)
		join_group(&groups, row);
	for (const struct group *group = groups; group; group = group->hh.next) {
		if (group->key.pid != pid)
			put_process(out, &dump->about, pid = group->key.pid);
		put_group(out, group);
	}
	vec_each(warning, &dump->about.warnings)
		put_text(out,
			 warning == dump->about.warnings.items ? "\nnote: " : "note: ", *warning,
			 "\n");
	hash_free(groups, free_group);
}
