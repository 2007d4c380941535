#include "capture/roster.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "proc/syscalls.h"

/* A thread is often named just after it has started. */
#define YOUNG_NS (100 * NS_PER_MS)
#define RENAME_NS NS_PER_SECOND

int roster_init(struct roster *roster, struct names *names, unsigned depth, struct error *err)
{
	*roster = (struct roster){ .names = names, .reads_stacks = depth };
	roster->remote = remote_open(names, depth);
	if (depth && !roster->remote)
		return fail_hint(err, -ENOTSUP,
				 "`vmscope stacks` shows where its running threads are",
				 "the stacks of %s can be read only while a thread runs",
				 vm_title(&names->instance->vm).text);
	roster->looks = looks_open(names->instance->proc, err);
	return roster->looks ? 0 : -EINVAL;
}

struct known_thread *roster_find(const struct roster *roster, uint32_t tid)
{
	struct known_thread *thread;

	HASH_FIND(hh, roster->threads, &tid, sizeof(tid), thread);
	return thread;
}

struct guest_thread roster_question(const struct roster *roster, const struct known_thread *thread)
{
	return (struct guest_thread){
		&thread->look.ref, thread->look.tid, thread_futex(&thread->look),
		roster->remote ? remote_state(roster->remote, thread->look.ref) : 0,
		.activity = thread_activity(&thread->look)
	};
}

static bool has_run(const struct thread_look *before, const struct thread_look *now)
{
	return before->state == THREAD_ON_CPU || now->state == THREAD_ON_CPU ||
	       before->switches != now->switches;
}

typedef VEC(struct known_thread *) thread_list;

static void take_look(struct roster *roster, struct thread_look *look, thread_list *changed)
{
	struct known_thread *thread = roster_find(roster, look->tid);
	bool moved = !thread || thread->has_ended || has_run(&thread->look, look);

	look->ref.bias = roster->names->instance->vm.module->bias;
	if (!thread) {
		thread = xcalloc(1, sizeof(*thread));
		thread->look = *look;
		thread->first_seen_in = roster->updates;
		thread->counted_queued_ns = look->queued_ns;
		HASH_ADD(hh, roster->threads, look.tid, sizeof(look->tid), thread);
	}
	if (moved || (roster->reads_stacks && !thread->is_read) ||
	    thread->look.state != look->state)
		vec_push(changed, thread);
	thread->is_read &= !moved;
	thread->look = *look;
	thread->seen_in = roster->updates;
}

static void take_answer(struct roster *roster, struct known_thread *thread,
			struct guest_thread *answer, uint64_t now)
{
	thread->activity = answer->activity;
	thread->holds_gil = answer->holds_gil;
	if (answer->wants_name) {
		thread->named_at = thread->name ? now : now - (RENAME_NS - YOUNG_NS);
		thread->name =
			symbols_text(roster->names->symbols, answer->name ?: thread->look.name);
	}
	free(answer->name);
}

static void ask_adapter(struct roster *roster, const thread_list *changed)
{
	struct instance *instance = roster->names->instance;
	struct guest_thread *questions = xcalloc(changed->count, sizeof(*questions));
	uint64_t now = clock_ns();

	for (size_t i = 0; i < changed->count; i++) {
		const struct known_thread *thread = changed->items[i];

		questions[i] = roster_question(roster, thread);
		questions[i].wants_name = instance->request->threads &&
					  (!thread->name || now - thread->named_at >= RENAME_NS);
	}
	instance_threads(instance, questions, changed->count);
	for (size_t i = 0; i < changed->count; i++)
		take_answer(roster, changed->items[i], &questions[i], now);
	free(questions);
}

/* A second look tells which of the threads have kept still while they were read. */
static void walk_threads(struct roster *roster, const thread_list *changed)
{
	bool any = false;

	vec_each(thread, changed)
		if (!(*thread)->is_read && (*thread)->look.state != THREAD_ON_CPU) {
			(*thread)->walked = remote_walk(roster->remote, (*thread)->look.ref, NULL);
			any = true;
		}
	if (!any)
		return;
	looks_take(roster->looks, &roster->latest);
	vec_each(look, &roster->latest) {
		struct known_thread *thread = roster_find(roster, look->tid);

		if (thread && thread->seen_in == roster->updates && !has_run(&thread->look, look))
			thread->is_read = true;
	}
}

void roster_update(struct roster *roster)
{
	thread_list changed = { 0 };

	roster->updates++;
	looks_take(roster->looks, &roster->latest);
	vec_each(look, &roster->latest)
		take_look(roster, look, &changed);
	roster_each(thread, roster) thread->has_ended = thread->seen_in != roster->updates;
	if (changed.count)
		ask_adapter(roster, &changed);
	if (roster->reads_stacks)
		walk_threads(roster, &changed);
	vec_free(&changed);
}

void roster_forget_ended(struct roster *roster)
{
	hash_filter(roster->threads, look.tid, thread, !thread->has_ended, free);
}

void roster_free(struct roster *roster)
{
	hash_free(roster->threads, free);
	vec_free(&roster->latest);
	remote_close(roster->remote);
	looks_close(roster->looks);
}
