#include "capture/waits.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"

/* Looking may take this share of the tracer's time. Past that, a look stands for more samples. */
#define MOST_LOOKING 0.025
#define MAX_LOOKS_PER_SECOND 1000

int waits_init(struct waits *waits, struct names *names, struct error *err)
{
	const struct request *request = names->instance->request;

	*waits = (struct waits){ 0 };
	if (!request->wall && !request->threads)
		return 0;
	return roster_init(&waits->roster, names, request->wall ? request->depth : 0, err);
}

/* Takes the whole samples out of `owed`. */
static uint64_t take_whole(double *owed)
{
	double whole = floor(*owed);

	*owed -= whole;
	return (uint64_t)whole;
}

static void add_samples(const struct waits *waits, const struct known_thread *thread,
			enum activity activity, uint64_t count, struct recording *rec)
{
	const struct request *request = waits->roster.names->instance->request;
	const struct walked *walked = &thread->walked;
	struct row_key key = { .stack = walked->stack,
			       .activity = activity,
			       .truncated = walked->end != STACK_WHOLE };

	if (!count)
		return;
	if (!walked->stack && !(request->bare_waits && walked->end == STACK_WHOLE)) {
		if (walked->end == STACK_WHOLE)
			recording_cut(rec, "no_guest_frame", count);
		else
			recording_lose(rec, "read_failed", count);
		return;
	}
	if (request->threads)
		key.tid = (int32_t)thread->look.tid;
	if (key.truncated)
		recording_cut(rec, walked->end == STACK_CUT ? "depth" : "walk_failed", count);
	if (walked->has_unknown)
		recording_cut(rec, "unresolved_name", count);
	rows_add(&rec->rows, &key, (struct row_value){ .count = count });
}

/* Sleep is sampled. Waiting for a CPU is not, since the look itself takes one: it comes from the
 * scheduler's own sum. Time whose stack moved during the read goes to the next that does not. */
static void sample(struct waits *waits, struct known_thread *thread, double samples, double rate,
		   struct recording *rec)
{
	const struct thread_look *look = &thread->look;
	bool asleep = look->state > THREAD_RUNNABLE;

	if (asleep)
		thread->owed_asleep += samples;
	if (look->queued_ns > thread->counted_queued_ns)
		thread->owed_queued += (double)(look->queued_ns - thread->counted_queued_ns) *
				       rate / NS_PER_SECOND;
	else if (!look->queued_ns && look->state == THREAD_RUNNABLE)
		thread->owed_queued += samples;
	thread->counted_queued_ns = look->queued_ns;
	if (!thread->is_read && waits->roster.reads_stacks)
		return;
	if (asleep)
		add_samples(waits, thread, thread->activity, take_whole(&thread->owed_asleep), rec);
	/* A thread that was preempted may be halfway into a frame. */
	if (asleep || thread->walked.end != STACK_FAILED)
		add_samples(waits, thread, WAIT_CPU, take_whole(&thread->owed_queued), rec);
}

static void write_off(struct known_thread *thread, struct recording *rec)
{
	recording_lose(rec, "thread_moved",
		       take_whole(&thread->owed_asleep) + take_whole(&thread->owed_queued));
}

uint64_t waits_step(struct waits *waits, unsigned rate, uint64_t now, struct recording *rec)
{
	double samples = (double)(now - (waits->looked_at ?: now)) * rate / NS_PER_SECOND, pause;
	uint64_t cpu_before;

	if (!waits->roster.looks || now < waits->next_look)
		return waits->roster.looks ? waits->next_look : UINT64_MAX;
	cpu_before = clock_thread_ns();
	roster_update(&waits->roster);
	roster_each(thread, &waits->roster)
	{
		/* What is left below one sample is dropped, so a random start rounds it fairly. */
		if (thread->first_seen_in == waits->roster.updates) {
			thread->owed_asleep = drand48();
			thread->owed_queued = drand48();
		}
		if (thread->has_ended)
			write_off(thread, rec);
		else if (waits->roster.reads_stacks ||
			 waits->roster.names->instance->request->bare_waits)
			sample(waits, thread, samples, rate, rec);
	}
	pause = (double)NS_PER_SECOND / MIN(rate, MAX_LOOKS_PER_SECOND);
	if (waits->looked_at)
		pause = fmax(pause, (double)(clock_thread_ns() - cpu_before) / MOST_LOOKING);
	waits->looked_at = now;
	if (waits->slow_ns)
		return waits->next_look = now + waits->slow_ns;
	/* At uneven times, so as not to fall into step with the target. */
	return waits->next_look = now + (uint64_t)(pause * (0.5 + drand48()));
}

void waits_finish(struct waits *waits, struct recording *rec)
{
	roster_each(thread, &waits->roster) write_off(thread, rec);
}

void waits_meet_threads(struct waits *waits, const struct rows *rows)
{
	if (!waits->slow_ns)
		return;
	rows_each(row, rows)
		if (row->key.tid && !roster_find(&waits->roster, row->key.tid)) {
			roster_update(&waits->roster);
			return;
		}
}

const char *waits_thread_name(const struct waits *waits, uint32_t tid)
{
	const struct known_thread *thread = roster_find(&waits->roster, tid);

	return thread ? thread->name : NULL;
}

void waits_free(struct waits *waits)
{
	roster_free(&waits->roster);
}
