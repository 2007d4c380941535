#include "serve/profiles.h"

#include <errno.h>

#include "base/clock.h"
#include "output/words.h"

#define MAX_JOBS 64
#define MAX_OWN_SESSIONS 4

struct profile_job {
	struct evhttp_request *request;
	struct served *targets;
	size_t count;
	struct feed feed; /* closed if it listens */
	struct spool *spool;
	struct event *timer;
	uint64_t began_at;
	bool is_due;
};

static bool is_on(const struct served *served, enum command command)
{
	return served->feeds[command].feed.session || served->feeds[command].off_since;
}

static void on_due(evutil_socket_t fd, short what, void *job)
{
	(void)fd, (void)what;
	((struct profile_job *)job)->is_due = true;
}

static int open_session(struct profiles *profiles, struct profile_job *job, struct error *err)
{
	size_t sessions = 0;
	int code;

	vec_each(other, &profiles->jobs)
		sessions += (*other)->feed.session != NULL;
	if (sessions == MAX_OWN_SESSIONS)
		return -fail(err, -HTTP_SERVUNAVAIL,
			     "too many profiles are being taken; try later");
	job->feed = served_new_feed(job->targets, COMMAND_STACKS);
	code = feed_open(&job->feed, job->targets->base, err);
	if (code)
		feed_close(&job->feed);
	return !code ? 0 : code == -ESRCH ? HTTP_GONE : HTTP_NOTIMPLEMENTED;
}

static int listen_in(struct profile_job *job, enum command command, struct error *err)
{
	struct served *served = job->targets;

	if (job->count == 1 && !served->service && !is_on(served, command) &&
	    process_has_ended(&served->proc))
		return -fail(err, -HTTP_GONE, "%s has ended", served->title);
	if (!is_on(served, command))
		return -fail(err, -HTTP_NOTIMPLEMENTED,
			     "%s is not traced for %s: see --metrics, --rate and the log",
			     served->title, command_names[command]);
	if (job->count == 1 && served->feeds[command].off_since)
		return -fail(err, -HTTP_SERVUNAVAIL,
			     "%s is off for now, to keep vmscope within its limits",
			     command_names[command]);
	for (; served < job->targets + job->count; served++) {
		served_collect_one(served, command);
		vec_push(&served->feeds[command].listeners, job->spool);
	}
	return 0;
}

int profiles_start(struct profiles *profiles, struct evhttp_request *request,
		   struct served *targets, size_t count, enum command command, long seconds,
		   struct error *err)
{
	struct profile_job *job;
	int status;

	if (profiles->jobs.count == MAX_JOBS)
		return -fail(err, -HTTP_SERVUNAVAIL,
			     "too many profiles are being taken; try later");
	job = xcalloc(1, sizeof(*job));
	*job = (struct profile_job){ request, targets, count, .spool = spool_new(command) };
	status = command == COMMAND_STACKS && count == 1 && !is_on(targets, command)
			 ? open_session(profiles, job, err)
			 : listen_in(job, command, err);
	if (status) {
		spool_free(job->spool);
		free(job);
		return status;
	}
	job->began_at = clock_ns();
	job->timer = evtimer_new(targets->base, on_due, job);
	evtimer_add(job->timer, &(struct timeval){ .tv_sec = seconds });
	vec_push(&profiles->jobs, job);
	return 0;
}

static void close_session(struct profile_job *job)
{
	recording_list parts;
	struct recording whole;

	session_stop(job->feed.session);
	parts = feed_collect(&job->feed);
	feed_join(&parts, &whole);
	spool_add(job->spool, &whole);
	recording_free(&whole);
	recordings_free(&parts);
	feed_close(&job->feed);
}

static void stop_listening(struct profile_job *job)
{
	struct recording *total = &job->spool->total;
	double seconds = (double)(clock_ns() - job->began_at) / NS_PER_SECOND;

	for (struct served *served = job->targets; served < job->targets + job->count; served++) {
		struct served_feed *entry = &served->feeds[total->command];

		served_collect_one(served, total->command);
		vec_each(listener, &entry->listeners)
			if (*listener == job->spool)
				*listener = entry->listeners.items[--entry->listeners.count];
	}
	/* The services ran side by side. */
	total->covered_seconds = seconds * share_of(total->covered_seconds, total->seconds);
	total->seconds = seconds;
}

static bool is_over(const struct profile_job *job)
{
	return job->is_due || (job->feed.session ? session_has_ended(job->feed.session)
						 : !is_on(job->targets, job->spool->total.command));
}

/* libevent keeps a request whose client has gone until it is answered, and then frees it. */
void profiles_finish(struct profiles *profiles, bool all)
{
	for (size_t i = profiles->jobs.count; i--;) {
		struct profile_job *job = profiles->jobs.items[i];

		if (!all && !is_over(job))
			continue;
		if (job->feed.session)
			close_session(job);
		else
			stop_listening(job);
		profiles->deliver(job->request, &job->spool->total);
		profiles->jobs.items[i] = profiles->jobs.items[--profiles->jobs.count];
		event_free(job->timer);
		spool_free(job->spool);
		free(job);
	}
	if (all)
		vec_free(&profiles->jobs);
}
