/* Tells the threads that work from those that stand by. */
#include "output/overview.h"

#include "model/sources.h"

#define IDLE_SHARE 0.98 /* in one wait; a timer's thread does wake now and then */

struct thread_sum {
	struct {
		int32_t pid, tid;
	} id;
	const struct row *wait; /* its longest */
	double samples;
	bool has_guest_code, counts;
	UT_hash_handle hh;
};

static struct thread_sum *thread_of(struct thread_sum **threads, const struct row *row)
{
	struct thread_sum wanted = { .id = { row->key.pid, row->key.tid } }, *thread;

	HASH_FIND(hh, *threads, &wanted.id, sizeof(wanted.id), thread);
	if (!thread) {
		thread = xmemdup(&wanted, sizeof(wanted));
		HASH_ADD(hh, *threads, id, sizeof(thread->id), thread);
	}
	return thread;
}

static bool is_asleep(enum activity activity)
{
	return is_waiting(activity) && activity != WAIT_CPU;
}

static void note_row(struct thread_sum *thread, const struct row *row)
{
	const struct frame *line = row_line(&row->key);

	thread->samples += (double)row->value.count;
	if (is_asleep(row->key.activity) &&
	    (!thread->wait || row->value.count > thread->wait->value.count))
		thread->wait = row;
	thread->has_guest_code |= line && (line->file || line->builtin);
}

static double share_in_one_wait(const struct thread_sum *thread)
{
	return thread->wait ? (double)thread->wait->value.count / thread->samples : 0;
}

static bool works(const struct thread_sum *thread)
{
	return thread->has_guest_code && share_in_one_wait(thread) < IDLE_SHARE;
}

static int by_age(const struct thread_sum *a, const struct thread_sum *b)
{
	return a->id.pid != b->id.pid ? a->id.pid - b->id.pid : a->id.tid - b->id.tid;
}

/* Those that ran guest code; failing that, those that wait in it; failing that, the first of each
 * process, as in an event loop with nothing to do. */
static void choose_threads(struct thread_sum *threads, struct thread_time *time)
{
	bool any_moved = false, any_guest = false;
	int32_t pid = -1;

	for (struct thread_sum *thread = threads; thread; thread = thread->hh.next) {
		any_moved |= works(thread);
		any_guest |= thread->has_guest_code;
	}
	time->is_stuck = threads;
	for (struct thread_sum *thread = threads; thread; thread = thread->hh.next) {
		bool is_first = thread->id.pid != pid;

		pid = thread->id.pid;
		thread->counts = any_moved   ? works(thread)
				 : any_guest ? thread->has_guest_code
					     : is_first;
		time->threads += thread->counts;
		time->is_stuck &= !thread->counts || share_in_one_wait(thread) >= 1;
		if (!thread->counts && thread->has_guest_code && !time->idle_threads++)
			time->an_idle = thread->wait;
	}
}

double overview_weight(const struct recording *profile, enum activity activity)
{
	return is_waiting(activity) || profile->covered_seconds <= 0
		       ? 1
		       : profile->seconds / profile->covered_seconds;
}

struct thread_time overview_thread_time(const struct recording *profile)
{
	struct thread_sum *threads = NULL;
	struct thread_time time = { 0 };

	if (profile->command != COMMAND_STACKS)
		return time;
	rows_each(row, &profile->rows)
		note_row(thread_of(&threads, row), row);
	HASH_SORT(threads, by_age);
	choose_threads(threads, &time);
	rows_each(row, &profile->rows) {
		enum activity activity = row->key.activity ?: ACTIVITY_RUNNING;
		double samples = (double)row->value.count * overview_weight(profile, activity);

		if (!thread_of(&threads, row)->counts)
			continue;
		time.by_activity[activity] += samples;
		time.total += samples;
		rows_add(&time.rows, &row->key, row->value);
	}
	hash_free(threads, free);
	return time;
}
