#include "capture/dump_tasks.h"

#define TRIES 3

struct reading {
	task_list tasks;
	struct walked *stacks; /* one for each */
	bool is_whole;
};

static struct walked walk_task(struct roster *roster, const struct guest_task *task)
{
	const struct known_thread *owner = roster_find(roster, task->tid) ?: roster->threads;
	struct thread_ref ref = owner->look.ref;
	struct walked whole = { .end = task->is_cut ? STACK_FAILED : STACK_WHOLE };

	for (size_t i = task->contexts.count; i--;) {
		struct walked part;

		ref.context = task->contexts.items[i];
		part = remote_walk(roster->remote, ref, whole.stack);
		whole.stack = part.stack;
		whole.end = whole.end ?: part.end;
	}
	return whole;
}

static struct reading read_tasks(struct roster *roster)
{
	VEC(struct guest_thread) threads = { 0 };
	struct reading reading = { 0 };

	roster_each(thread, roster) if (!thread->has_ended)
		vec_push(&threads, roster_question(roster, thread));
	if (threads.count)
		reading.is_whole = instance_tasks(roster->names->instance, threads.items,
						  threads.count, &reading.tasks);
	reading.stacks = xcalloc(reading.tasks.count, sizeof(*reading.stacks));
	for (size_t i = 0; i < reading.tasks.count; i++)
		reading.stacks[i] = walk_task(roster, &reading.tasks.items[i]);
	vec_free(&threads);
	return reading;
}

static void reading_free(struct reading *reading)
{
	tasks_free(&reading->tasks);
	free(reading->stacks);
}

static int compare_places(const void *left, const void *right)
{
	const struct stack *a = *(const struct stack *const *)left,
			   *b = *(const struct stack *const *)right;

	return (a > b) - (a < b);
}

/* Nothing tells that a task has kept still, so a stack counts only if two readings both have it.
 * Returns how many of `latest` do not, and marks them in `changed`. */
static size_t find_changed(const struct reading *before, const struct reading *latest,
			   bool *changed)
{
	const struct stack **known = xcalloc(before->tasks.count, sizeof(void *));
	size_t count = 0;

	for (size_t i = 0; i < before->tasks.count; i++)
		known[i] = before->stacks[i].stack;
	qsort(known, before->tasks.count, sizeof(void *), compare_places);
	for (size_t i = 0; i < latest->tasks.count; i++) {
		changed[i] = !bsearch(&latest->stacks[i].stack, known, before->tasks.count,
				      sizeof(void *), compare_places);
		count += changed[i];
	}
	free(known);
	return count;
}

static struct dump_row *row_for(struct dump *dump, size_t first, const struct roster *roster,
				const struct guest_task *task)
{
	const struct known_thread *owner = roster_find(roster, task->tid);

	for (size_t i = first; task->is_running && i < dump->rows.count; i++)
		if (dump->rows.items[i].tid == (int32_t)task->tid && !dump->rows.items[i].task)
			return &dump->rows.items[i];
	vec_push(&dump->rows, (struct dump_row){ roster->names->instance->proc->pid,
						 (int32_t)task->tid, owner ? owner->name : NULL,
						 .activity = WAIT_OTHER, .is_suspended = true });
	return &dump->rows.items[dump->rows.count - 1];
}

static void add_rows(struct dump *dump, size_t first, const struct roster *roster,
		     const struct reading *reading, const bool *changed)
{
	struct symbols *symbols = dump->about.symbols;
	const task_list *tasks = &reading->tasks;

	for (size_t i = 0; i < tasks->count; i++) {
		struct dump_row *row = row_for(dump, first, roster, &tasks->items[i]);

		row->task = symbols_text(symbols, tasks->items[i].name);
		vec_each(waiter, &tasks->items[i].awaited_by)
			if (*waiter < tasks->count)
				vec_push(&row->awaited_by,
					 symbols_text(symbols, tasks->items[*waiter].name));
		if (!row->is_suspended)
			continue;
		row->unread = changed[i];
		row->stack = changed[i] ? NULL : reading->stacks[i].stack;
		row->truncated = !changed[i] && reading->stacks[i].end != STACK_WHOLE;
	}
}

void dump_tasks(struct dump *dump, size_t first, struct roster *roster)
{
	struct reading latest = read_tasks(roster);
	bool *changed = NULL, settled = false;

	for (int try = 0; try < TRIES && !settled; try++) {
		struct reading before = latest;

		latest = read_tasks(roster);
		free(changed);
		changed = xcalloc(latest.tasks.count, sizeof(*changed));
		settled = !find_changed(&before, &latest, changed) && latest.is_whole;
		reading_free(&before);
	}
	add_rows(dump, first, roster, &latest, changed);
	if (!latest.is_whole)
		recording_warn(&dump->about,
			       "some tasks of PID %d could not be read, and are missing",
			       roster->names->instance->proc->pid);
	free(changed);
	reading_free(&latest);
}
