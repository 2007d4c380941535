#include "capture/session.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/footprint.h"
#include "proc/spawn.h"

#define WATCH_NS (100 * NS_PER_MS)
#define CHILDREN_WATCH_NS (10 * NS_PER_MS)

struct session {
	struct tracer tracer;
	struct family family;
	struct footprint footprint;
	struct spawn spawn;
	int exit_code; /* of the target; -1 if unknown */
	bool target_ended;
	uint64_t stopped_at, next_watch;
};

static struct member *target_of(const struct session *session)
{
	return session->family.members.items[0];
}

/* Each thread's clock and each perf link is a descriptor. A launched command has forked by now,
 * and keeps the limit that it was given. */
static void raise_file_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static void watch_members(struct session *session, uint64_t now)
{
	bool children = session->tracer.options->request.children;
	uint64_t pause = children ? CHILDREN_WATCH_NS : WATCH_NS;

	if (children)
		family_adopt(&session->family, ARRIVAL_LATE);
	vec_each(member, &session->family.members) {
		uint64_t wanted = member_watch(*member, clock_ns());

		pause = MIN(wanted, pause);
	}
	if (now >= session->footprint.next_look)
		footprint_look(&session->footprint, &session->family, clock_ns());
	session->next_watch = now + pause;
}

static void remove_ended(struct session *session)
{
	const struct process *proc = &target_of(session)->proc;

	if (!session->target_ended && process_has_ended(proc)) {
		session->target_ended = true;
		session->exit_code = session->tracer.options->argv ? session_await_command(session)
								   : process_exit_code(proc);
		footprint_look(&session->footprint, &session->family, clock_ns());
	}
	family_bury(&session->family);
}

static void step(evutil_socket_t fd, short what, void *context)
{
	struct session *session = context;
	uint64_t next;

	(void)fd, (void)what;
	if (session->stopped_at)
		return;
	remove_ended(session);
	if (clock_ns() >= session->next_watch)
		watch_members(session, clock_ns());
	next = session->next_watch;
	vec_each(member, &session->family.members) {
		uint64_t wanted =
			(*member)->tracee ? tracee_step((*member)->tracee, clock_ns()) : next;

		next = MIN(wanted, next);
	}
	event_schedule(session->tracer.step, next);
}

static int trace_target(struct session *session, struct error *err)
{
	struct tracer *tracer = &session->tracer;
	bool launched = tracer->options->argv;
	pid_t pid = launched ? session->spawn.pid : tracer->options->pid;
	struct member *member = member_open(tracer, pid, clock_ns(), err);
	enum fit fit;

	if (!member)
		return -ESRCH;
	vec_push(&session->family.members, member);
	fit = member_trace(member, session->spawn.path,
			   launched ? ARRIVAL_LAUNCHED : ARRIVAL_ATTACHED, err);
	if (fit == FIT_NO_VM)
		tracer->refusal = *err;
	return fit == FIT_SERVED || fit == FIT_NO_VM ? 0 : -ENOTSUP;
}

static int start(struct session *session, struct error *err)
{
	struct tracer *tracer = &session->tracer;
	const struct capture_options *options = tracer->options;
	int code = options->argv ? spawn_start(&session->spawn, options->argv, err) : 0;

	if (code)
		return code;
	raise_file_limit();
	kernel_inspect(&tracer->kernel);
	code = kernel_check(&tracer->kernel, err) ?: trace_target(session, err);
	if (code)
		return code;
	if (options->request.children && !options->argv)
		family_adopt(&session->family, ARRIVAL_ATTACHED);
	footprint_look(&session->footprint, &session->family, clock_ns());
	event_schedule(tracer->step, 0);
	return options->argv || options->wait ? 0 : session_check(session, err);
}

struct session *session_open(const struct capture_options *options, struct symbols *symbols,
			     struct event_base *base, struct error *err)
{
	struct session *session = xcalloc(1, sizeof(*session));

	*session = (struct session){
		.tracer = { options, symbols, .collected_at = clock_ns() },
		.spawn.channel = -1,
		.exit_code = -1,
	};
	session->tracer.step = evtimer_new(base, step, session);
	recording_init(&session->tracer.finished, symbols, options->request.command);
	if (!start(session, err))
		return session;
	session_close(session);
	return NULL;
}

void session_close(struct session *session)
{
	if (!session)
		return;
	if (session->spawn.channel >= 0)
		session_await_command(session);
	family_free(&session->family);
	builds_free(&session->tracer.builds);
	recording_free(&session->tracer.finished);
	free(session->spawn.path);
	event_drop(&session->tracer.step);
	free(session);
}

const struct instance *session_instance(const struct session *session)
{
	vec_each(member, &session->family.members)
		if ((*member)->tracee)
			return tracee_instance((*member)->tracee);
	return NULL;
}

int session_check(const struct session *session, struct error *err)
{
	if (session->tracer.traced)
		return 0;
	*err = session->tracer.refusal;
	return -ENODEV;
}

int session_release(struct session *session, struct error *err)
{
	struct member *member = target_of(session);
	int code;

	if (session->spawn.channel < 0)
		return 0;
	code = spawn_release(&session->spawn, !member->tracee, err);
	process_follow_exec(&member->proc);
	return code;
}

bool session_has_ended(const struct session *session)
{
	return session->target_ended && session->family.members.count == 1;
}

void session_stop(struct session *session)
{
	if (session->stopped_at)
		return;
	remove_ended(session);
	session->stopped_at = clock_ns();
	event_schedule(session->tracer.step, UINT64_MAX);
	vec_each(member, &session->family.members)
		if ((*member)->tracee)
			tracee_stop((*member)->tracee);
}

/* A span in which no VM ran is still of the same kind as those before. */
static void copy_source(struct recording *into, const struct recording *from)
{
	into->source = from->source;
	into->unit = from->unit;
	into->rate = from->rate;
	into->by_function = from->by_function;
	into->grain = from->grain;
	into->pairs = from->pairs;
	into->wall = from->wall;
	into->threads = from->threads;
	into->target = from->target;
}

static void describe_target(struct session *session, struct recording *rec)
{
	footprint_look(&session->footprint, &session->family, clock_ns());
	rec->target.pid = target_of(session)->proc.pid;
	rec->target.ended = session->target_ended;
	rec->target.exit_code = session->exit_code;
	rec->target.peak_rss_bytes = session->footprint.target_bytes;
	rec->tracer_peak_bytes = footprint_of_tracer(&session->footprint);
}

void session_collect(struct session *session, struct recording *rec)
{
	struct tracer *tracer = &session->tracer;
	const struct request *request = &tracer->options->request;
	uint64_t now = session->stopped_at ?: clock_ns();

	*rec = tracer->finished;
	recording_init(&tracer->finished, tracer->symbols, request->command);
	vec_each(member, &session->family.members)
		member_collect(*member, rec, now);
	rec->by_function = request->by_function;
	rec->grain = request->grain;
	rec->pairs = request->pairs;
	rec->wall = request->wall;
	rec->threads = request->threads;
	rec->start_unix_ns = clock_unix_ns(tracer->collected_at);
	rec->seconds = (double)(now - tracer->collected_at) / NS_PER_SECOND;
	coverage_report(&tracer->coverage, rec);
	tracer->collected_at = now;
	describe_target(session, rec);
	copy_source(&tracer->finished, rec);
}

void session_accumulate(struct recording *total, const struct recording *rec)
{
	recording_merge(total, rec);
	copy_source(total, rec);
}

int session_await_command(struct session *session)
{
	uint64_t peak;

	if (session->spawn.pid > 0) {
		session->exit_code = spawn_wait(&session->spawn, &peak);
		session->footprint.target_bytes = MAX(session->footprint.target_bytes, peak);
	}
	return session->exit_code;
}
