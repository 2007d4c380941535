#include "capture/session.h"

#include <errno.h>
#include <math.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/tracee.h"
#include "proc/spawn.h"

#define WATCH_NS (100 * NS_PER_MS)
#define QUICK_WATCH_NS (2 * NS_PER_MS) /* in a process's first second without a VM */
#define CHILDREN_WATCH_NS (10 * NS_PER_MS)

struct member {
	struct process proc;
	struct tracee *tracee; /* NULL while it runs no VM */
	uint64_t code_seen;    /* a hash of the files that it ran when a VM was last looked for */
	uint64_t since;
};

struct session {
	const struct capture_options *options;
	struct symbols *symbols;
	struct kernel kernel;
	struct spawn spawn;
	VEC(struct member *) members; /* the first is the target itself, and stays */
	struct recording finished;    /* from tracees that have ended, not collected yet */
	struct target_facts facts;
	struct error refusal; /* why the last attempt to trace a VM failed */
	int epoll, timer;
	uint64_t collected_at, stopped_at, next_watch, next_weighing, kernel_bytes;
	bool has_traced;
};

static void watch_fd(struct session *session, int fd, uint32_t events)
{
	epoll_ctl(session->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = events });
}

static struct member *add_member(struct session *session, pid_t pid, struct error *err)
{
	struct member *member = xcalloc(1, sizeof(*member));

	if (process_open(&member->proc, pid, err)) {
		free(member);
		return NULL;
	}
	member->since = clock_ns();
	watch_fd(session, member->proc.pidfd, EPOLLIN | EPOLLONESHOT);
	vec_push(&session->members, member);
	return member;
}

static int trace(struct session *session, struct member *member, struct target *target,
		 enum arrival arrival, struct error *err)
{
	int code = tracee_open(&member->tracee, target, &member->proc, arrival, session->options,
			       &session->kernel, session->symbols, err);

	if (code)
		return code;
	/* Edge-triggered: records that BPF sent without a wake-up can wait for the next tick. */
	watch_fd(session, tracee_fd(member->tracee), EPOLLIN | EPOLLET);
	if (!session->has_traced)
		session->collected_at = clock_ns();
	session->has_traced = true;
	return 0;
}

static int trace_running(struct session *session, struct member *member, enum arrival arrival,
			 struct error *err)
{
	struct target target;

	member->code_seen = mappings_code_hash(&member->proc);
	return target_from_process(&target, &member->proc, err)
		       ?: trace(session, member, &target, arrival, err);
}

static int trace_launched(struct session *session, struct member *member, struct error *err)
{
	struct target target;

	if (target_from_file(&target, session->spawn.path, err))
		return -ENODEV;
	target.argv = session->options->argv;
	return trace(session, member, &target, ARRIVAL_LAUNCHED, err);
}

static bool is_member(const struct session *session, pid_t pid)
{
	vec_each(member, &session->members)
		if ((*member)->proc.pid == pid)
			return true;
	return false;
}

static void look_for_vm(struct session *session, struct member *member, enum arrival arrival)
{
	struct error err;
	int code = trace_running(session, member, arrival, &err);

	if (code && code != -ENODEV && code != -ESRCH) {
		session->refusal = err;
		recording_warn(&session->finished, "PID %d was not traced: %s", member->proc.pid,
			       err.message);
		session->finished.exact = false;
	}
}

static void adopt_children(struct session *session, enum arrival arrival)
{
	/* The list grows meanwhile, which reaches grandchildren too. */
	for (size_t i = 0; i < session->members.count; i++) {
		pid_list children = { 0 };
		struct member *member;
		struct error ignored;

		process_children(&session->members.items[i]->proc, &children);
		vec_each(pid, &children)
			if (!is_member(session, *pid) &&
			    (member = add_member(session, *pid, &ignored)))
				look_for_vm(session, member, arrival);
		vec_free(&children);
	}
}

static void schedule(struct session *session, uint64_t time)
{
	struct itimerspec at = { .it_value = { time / NS_PER_SECOND, time % NS_PER_SECOND } };

	timerfd_settime(session->timer, TFD_TIMER_ABSTIME, &at, NULL);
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

static int start(struct session *session, struct error *err)
{
	const struct capture_options *options = session->options;
	int code = options->argv ? spawn_start(&session->spawn, options->argv, err) : 0;
	struct member *member;

	if (code)
		return code;
	raise_file_limit();
	session->epoll = epoll_create1(EPOLL_CLOEXEC);
	session->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	watch_fd(session, session->timer, EPOLLIN);
	kernel_inspect(&session->kernel);
	session->facts.pid = options->argv ? session->spawn.pid : options->pid;
	code = kernel_check(&session->kernel, err);
	member = code ? NULL : add_member(session, session->facts.pid, err);
	if (!member)
		return code ?: -ESRCH;
	code = options->argv ? trace_launched(session, member, err)
			     : trace_running(session, member, ARRIVAL_ATTACHED, err);
	if (code == -ENODEV)
		session->refusal = *err;
	else if (code)
		return code;
	if (options->request.children && !options->argv)
		adopt_children(session, ARRIVAL_ATTACHED);
	schedule(session, 1);
	return options->argv || options->wait ? 0 : session_check(session, err);
}

struct session *session_open(const struct capture_options *options, struct symbols *symbols,
			     struct error *err)
{
	struct session *session = xcalloc(1, sizeof(*session));

	*session = (struct session){ .options = options,
				     .symbols = symbols,
				     .spawn.channel = -1,
				     .facts.exit_code = -1,
				     .epoll = -1,
				     .timer = -1,
				     .collected_at = clock_ns() };
	recording_init(&session->finished, symbols, options->request.command);
	if (!start(session, err))
		return session;
	session_close(session);
	return NULL;
}

static void free_member(struct member *member)
{
	tracee_close(member->tracee);
	process_close(&member->proc);
	free(member);
}

void session_close(struct session *session)
{
	if (!session)
		return;
	if (session->spawn.channel >= 0)
		session_await_command(session);
	vec_each(member, &session->members)
		free_member(*member);
	vec_free(&session->members);
	recording_free(&session->finished);
	free(session->spawn.path);
	close(session->epoll);
	close(session->timer);
	free(session);
}

const struct plan *session_plan(const struct session *session)
{
	vec_each(member, &session->members)
		if ((*member)->tracee)
			return tracee_plan((*member)->tracee);
	return NULL;
}

int session_check(const struct session *session, struct error *err)
{
	if (session->has_traced)
		return 0;
	*err = session->refusal;
	return -ENODEV;
}

int session_release(struct session *session, struct error *err)
{
	struct member *member = session->members.items[0];
	int code;

	if (session->spawn.channel < 0)
		return 0;
	code = spawn_release(&session->spawn, !member->tracee, err);
	process_follow_exec(&member->proc);
	return code;
}

int session_fd(const struct session *session)
{
	return session->epoll;
}

static void collect_tracee(struct session *session, struct tracee *tracee, struct recording *rec)
{
	tracee_collect(tracee, rec);
	session->facts.vm = rec->target.vm;
	session->facts.version = rec->target.version;
	session->finished.source = rec->source;
	session->finished.unit = rec->unit;
	session->finished.rate = rec->rate;
}

static void note_memory(struct session *session)
{
	uint64_t peak = process_status_number(&session->members.items[0]->proc, "VmHWM") * 1024;

	if (peak > session->facts.peak_rss_bytes)
		session->facts.peak_rss_bytes = peak;
}

static void note_kernel_bytes(struct session *session)
{
	uint64_t bytes = 0;

	vec_each(member, &session->members)
		bytes += (*member)->tracee ? tracee_kernel_bytes((*member)->tracee) : 0;
	if (bytes > session->kernel_bytes)
		session->kernel_bytes = bytes;
}

static void retire(struct session *session, struct member *member)
{
	struct recording *finished = &session->finished;

	if (!member->tracee)
		return;
	if (finished->probe_seconds < 0)
		finished->covered_seconds = INFINITY; /* until a governor says less */
	tracee_stop(member->tracee);
	collect_tracee(session, member->tracee, finished);
	if (member == session->members.items[0])
		note_kernel_bytes(session);
	tracee_close(member->tracee);
	member->tracee = NULL;
}

/* Follows an exec, or the loading of a library. Returns how soon to look again. */
static uint64_t watch_member(struct session *session, struct member *member, uint64_t now)
{
	if (!process_has_memory(&member->proc)) {
		retire(session, member);
		process_follow_exec(&member->proc);
		member->code_seen = 0;
		member->since = now;
	}
	if (member->tracee && tracee_plan(member->tracee)->outdated) {
		retire(session, member);
		member->code_seen = 0;
	}
	if (!member->tracee && mappings_code_hash(&member->proc) != member->code_seen)
		look_for_vm(session, member, ARRIVAL_LATE);
	return !member->tracee && now - member->since < NS_PER_SECOND ? QUICK_WATCH_NS : WATCH_NS;
}

static void watch_members(struct session *session, uint64_t now)
{
	uint64_t pause = session->options->request.children ? CHILDREN_WATCH_NS : WATCH_NS;

	/* The peak cannot be read once the target has ended. */
	if (now >= session->next_weighing) {
		uint64_t age = now - session->members.items[0]->since;

		note_memory(session);
		session->next_weighing =
			now + (age < 20 * NS_PER_SECOND ? age / 20 : NS_PER_SECOND);
	}
	if (session->options->request.children)
		adopt_children(session, ARRIVAL_LATE);
	vec_each(member, &session->members) {
		uint64_t wanted = watch_member(session, *member, now);

		pause = wanted < pause ? wanted : pause;
	}
	session->next_watch = now + pause;
}

static void remove_ended(struct session *session)
{
	for (size_t i = session->members.count; i--;) {
		struct member *member = session->members.items[i];

		if (!process_has_ended(&member->proc))
			continue;
		if (i == 0 && !session->facts.ended) {
			session->facts.ended = true;
			session->facts.exit_code = session->options->argv
							   ? session_await_command(session)
							   : process_exit_code(&member->proc);
		}
		retire(session, member);
		if (i) {
			free_member(member);
			session->members.items[i] =
				session->members.items[--session->members.count];
		}
	}
}

void session_step(struct session *session)
{
	struct epoll_event events[64];
	uint64_t next;

	epoll_wait(session->epoll, events, ARRAY_SIZE(events), 0);
	if (session->stopped_at)
		return;
	remove_ended(session);
	if (clock_ns() >= session->next_watch)
		watch_members(session, clock_ns());
	next = session->next_watch;
	vec_each(member, &session->members) {
		uint64_t wanted =
			(*member)->tracee ? tracee_step((*member)->tracee, clock_ns()) : next;

		next = wanted < next ? wanted : next;
	}
	schedule(session, next);
}

bool session_has_ended(const struct session *session)
{
	return session->facts.ended && session->members.count == 1;
}

void session_stop(struct session *session)
{
	if (session->stopped_at)
		return;
	remove_ended(session);
	session->stopped_at = clock_ns();
	schedule(session, 0);
	vec_each(member, &session->members)
		if ((*member)->tracee)
			tracee_stop((*member)->tracee);
}

/* getrusage() would count the program that started us too, from before its exec. */
static uint64_t own_peak_bytes(void)
{
	struct process self;
	struct error ignored;
	uint64_t peak = 0;

	if (!process_open(&self, getpid(), &ignored))
		peak = process_status_number(&self, "VmHWM") * 1024;
	process_close(&self);
	return peak;
}

void session_collect(struct session *session, struct recording *rec)
{
	const struct request *request = &session->options->request;
	uint64_t now = session->stopped_at ?: clock_ns();
	struct recording *finished = &session->finished;

	*rec = *finished;
	recording_init(finished, session->symbols, request->command);
	finished->source = rec->source;
	finished->unit = rec->unit;
	finished->rate = rec->rate;
	rec->by_function = request->by_function;
	rec->pairs = request->pairs;
	rec->start_unix_ns = clock_unix_ns(session->collected_at);
	rec->seconds = (double)(now - session->collected_at) / NS_PER_SECOND;
	if (rec->probe_seconds < 0 || rec->covered_seconds > rec->seconds)
		rec->covered_seconds = rec->seconds;
	session->collected_at = now;
	vec_each(member, &session->members)
		if ((*member)->tracee)
			collect_tracee(session, (*member)->tracee, rec);
	note_memory(session);
	note_kernel_bytes(session);
	rec->target = session->facts;
	rec->tracer_peak_bytes = own_peak_bytes() + session->kernel_bytes;
}

void session_accumulate(struct recording *total, const struct recording *rec)
{
	recording_merge(total, rec);
	total->source = rec->source;
	total->unit = rec->unit;
	total->rate = rec->rate;
	total->by_function = rec->by_function;
	total->pairs = rec->pairs;
	total->target = rec->target;
}

int session_await_command(struct session *session)
{
	uint64_t peak;

	if (session->spawn.pid > 0) {
		session->facts.exit_code = spawn_wait(&session->spawn, &peak);
		if (peak > session->facts.peak_rss_bytes)
			session->facts.peak_rss_bytes = peak;
	}
	return session->facts.exit_code;
}
