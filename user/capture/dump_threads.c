#include "capture/dump_threads.h"

#include <unistd.h>

#include "base/clock.h"
#include "capture/session.h"
#include "proc/syscalls.h"

#define QUICK_LOOKS 4 /* for threads that wake only for a moment */
#define QUICK_PAUSE_US 200
#define SAMPLE_RATE 1000
#define SAMPLE_PAUSE_NS NS_PER_MS
#define PATIENCE_NS NS_PER_SECOND

struct job {
	struct dump *dump;
	struct roster *roster;
	size_t first; /* of this process's rows */
};

#define each_unread(row, job)                                                    \
	for (struct dump_row * (row) = (job)->dump->rows.items + (job)->first;   \
	     (row) < (job)->dump->rows.items + (job)->dump->rows.count; (row)++) \
		if ((row)->unread)

/* One that only waits for a CPU is running, as `ps` has it. */
static void take_state(struct dump_row *row, const struct known_thread *thread)
{
	row->activity = thread->activity == WAIT_CPU ? ACTIVITY_RUNNING : thread->activity;
	row->syscall = syscall_name(&thread->look);
}

/* Fills in the rows of the threads that have kept still. Returns how many others there are. */
static size_t take_still(const struct job *job)
{
	size_t left = 0;

	each_unread(row, job)
	{
		const struct known_thread *thread = roster_find(job->roster, row->tid);

		if (thread->has_ended)
			continue;
		take_state(row, thread);
		/* A thread that was preempted may be halfway into a frame. */
		if (!thread->is_read ||
		    (thread->walked.end == STACK_FAILED && !is_waiting(row->activity))) {
			left++;
			continue;
		}
		row->stack = thread->walked.stack;
		row->truncated = thread->walked.end != STACK_WHOLE;
		row->unread = false;
	}
	return left;
}

static void take_samples(const struct job *job, struct session *session)
{
	struct recording rec;

	session_collect(session, &rec);
	rows_each(sample, &rec.rows)
		each_unread(row, job)
		{
			if (row->tid != sample->key.tid)
				continue;
			row->activity = ACTIVITY_RUNNING;
			row->syscall = NULL;
			row->stack = sample->key.stack;
			row->truncated = sample->key.truncated;
			row->unread = false;
		}
	recording_free(&rec);
}

static void sample_the_rest(const struct job *job, struct capture_options options)
{
	pid_t pid = job->roster->names->instance->proc->pid;
	struct events events = { 0 };
	struct session *session = NULL;
	struct error err;

	options.pids = (pid_list){ &pid, .count = 1 };
	options.cgroup = NULL;
	options.request.rate = SAMPLE_RATE;
	options.request.keeps_empty_stacks = true;
	if (!events_open(&events, NULL, &err))
		session = session_open(&options, job->dump->about.symbols, events.base, &err);
	if (!session)
		recording_warn(&job->dump->about, "running threads could not be sampled: %s",
			       err.message);
	for (uint64_t deadline = clock_ns() + PATIENCE_NS; session && clock_ns() < deadline;) {
		if (events_wait(&events, clock_ns() + SAMPLE_PAUSE_NS))
			break;
		take_samples(job, session);
		roster_update(job->roster);
		if (!take_still(job))
			break;
	}
	session_close(session);
	events_return_signals(&events);
	events_close(&events);
}

static void drop_ended(const struct job *job)
{
	size_t kept = job->first;

	for (size_t i = kept; i < job->dump->rows.count; i++) {
		const struct dump_row *row = &job->dump->rows.items[i];

		if (!row->unread || !roster_find(job->roster, row->tid)->has_ended)
			job->dump->rows.items[kept++] = *row;
	}
	job->dump->rows.count = kept;
}

void dump_threads(struct dump *dump, struct roster *roster, const struct capture_options *options)
{
	const struct job job = { dump, roster, dump->rows.count };

	roster_update(roster);
	roster_each(thread, roster) vec_push(
		&dump->rows,
		(struct dump_row){ roster->names->instance->proc->pid, (int32_t)thread->look.tid,
				   thread->name, .holds_gil = thread->holds_gil, .unread = true });
	for (int looks = 1; take_still(&job); looks++) {
		if (looks == QUICK_LOOKS) {
			sample_the_rest(&job, *options);
			break;
		}
		usleep(QUICK_PAUSE_US);
		roster_update(roster);
	}
	drop_ended(&job);
}
