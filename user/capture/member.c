#include "capture/member.h"

#include "base/clock.h"

#define QUICK_WATCH_NS (2 * NS_PER_MS) /* in a program's first second, if it has no tracee */
#define EXEC_WATCH_NS (10 * NS_PER_MS) /* a process that has exec'd may do so again */

static void ask_for_step(evutil_socket_t fd, short what, void *step)
{
	(void)fd, (void)what;
	event_active(step, EV_TIMEOUT, 0);
}

static struct event *watch_fd(const struct member *member, int fd, short what)
{
	struct event *step = member->tracer->step;

	return event_watch(event_get_base(step), fd, what, ask_for_step, step);
}

static void close_tracee(struct member *member)
{
	event_drop(&member->has_records);
	tracee_close(member->tracee);
	member->tracee = NULL;
}

struct member *member_open(struct tracer *tracer, pid_t pid, uint64_t born_after, struct error *err)
{
	struct member *member = xcalloc(1, sizeof(*member));

	*member = (struct member){ tracer, .since = clock_ns(), .accounted_at = born_after };
	if (process_open(&member->proc, pid, err)) {
		free(member);
		return NULL;
	}
	member->ended = watch_fd(member, member->proc.pidfd, EV_READ);
	return member;
}

void member_close(struct member *member)
{
	close_tracee(member);
	event_drop(&member->ended);
	process_close(&member->proc);
	free(member);
}

static void count_as_blind(struct member *member, uint64_t now)
{
	if (member->tracer->traced && now > member->accounted_at) /* else the report starts now */
		member->tracer->coverage.blind +=
			(double)(now - member->accounted_at) / NS_PER_SECOND;
	member->accounted_at = now;
}

static void welcome_tracee(struct member *member)
{
	struct tracer *tracer = member->tracer;

	/* Edge-triggered: records that BPF sent without a wake-up can wait for the next tick. */
	member->has_records =
		watch_fd(member, tracee_fd(member->tracee), EV_READ | EV_PERSIST | EV_ET);
	if (tracee_came_late(member->tracee))
		count_as_blind(member, clock_ns());
	member->accounted_at = clock_ns();
	tracer->unit = plan_unit(tracee_instance(member->tracee)->plan, tracer->finished.command);
	if (!tracer->traced++)
		tracer->collected_at = clock_ns();
}

enum fit member_trace(struct member *member, const char *path, enum arrival arrival,
		      struct error *err)
{
	uint64_t began = clock_ns();
	struct target target;
	enum fit fit;

	if (path) {
		int code = target_from_file(&target, path, err);

		if (code) /* the kernel may know how to run it */
			return error_is_shortage(code) ? FIT_REFUSED : FIT_NO_VM;
		target.argv = member->tracer->options->argv;
	} else {
		member->code_seen = mappings_code_hash(&member->proc);
		if (target_from_process(&target, &member->proc, err))
			return FIT_REFUSED;
	}
	fit = tracee_open(&member->tracee, &target, &member->proc, arrival, member->tracer, err);
	member->refused = fit != FIT_SERVED && fit != FIT_NO_VM;
	if (fit == FIT_SERVED)
		welcome_tracee(member);
	else if (fit == FIT_NO_VM)
		member->accounted_at = began;
	return fit;
}

static void report_refusal(struct member *member, const struct error *err)
{
	struct tracer *tracer = member->tracer;

	tracer->refusal = *err;
	recording_warn(&tracer->finished, "PID %d was not traced: %s", member->proc.pid,
		       err->message);
	tracer->finished.exact = false;
}

void member_look_for_vm(struct member *member, enum arrival arrival)
{
	struct error err;
	enum fit fit = member_trace(member, NULL, arrival, &err);

	if (fit == FIT_SERVED || fit == FIT_NO_VM)
		return;
	if (process_has_memory(&member->proc)) {
		report_refusal(member, &err);
	} else if (member->refused) {
		recording_warn(
			&member->tracer->finished,
			"a VM ended before its probes were in place, so its events are missing");
		member->tracer->finished.exact = false;
	}
}

void member_retire(struct member *member)
{
	struct tracer *tracer = member->tracer;
	const struct error *refusal;

	if (member->refused)
		count_as_blind(member, clock_ns());
	member->refused = false;
	if (!member->tracee)
		return;
	tracee_stop(member->tracee);
	refusal = &tracee_instance(member->tracee)->status.refusal;
	if (refusal->message[0]) {
		report_refusal(member, refusal);
		member->refused = true;
		tracer->traced--;
	} else {
		tracee_collect(member->tracee, &tracer->finished);
	}
	close_tracee(member);
}

/* The old program's tracee saw nothing of the new one, from a moment after the last look. */
static void follow_exec(struct member *member, uint64_t now)
{
	struct coverage *coverage = &member->tracer->coverage;
	bool was_traced = member->tracee;

	member_retire(member);
	if (was_traced && now > member->accounted_at)
		coverage->traced -= (double)(now - member->accounted_at) / NS_PER_SECOND;
	process_follow_exec(&member->proc);
	member->code_seen = 0;
	member->since = now;
	member->has_execed = true;
}

uint64_t member_watch(struct member *member, uint64_t now)
{
	if (!process_has_memory(&member->proc))
		follow_exec(member, now);
	process_follow_threads(&member->proc);
	if (member->tracee) {
		member->accounted_at = now;
		if (tracee_instance(member->tracee)->status.refusal.message[0]) {
			member->code_seen = mappings_code_hash(&member->proc);
			member_retire(member);
		} else if (tracee_is_outdated(member->tracee)) {
			member_retire(member);
			member->code_seen = 0;
		}
	}
	if (!member->tracee && mappings_code_hash(&member->proc) != member->code_seen)
		member_look_for_vm(member, ARRIVAL_LATE);
	else if (!member->tracee && !member->refused && member->code_seen)
		member->accounted_at = now;
	if (!member->tracee && now - member->since < NS_PER_SECOND)
		return QUICK_WATCH_NS;
	return member->has_execed && now - member->since < 10 * NS_PER_SECOND ? EXEC_WATCH_NS
									      : UINT64_MAX;
}

void member_collect(struct member *member, struct recording *rec, uint64_t now)
{
	if (member->tracee)
		tracee_collect(member->tracee, rec);
	if (member->refused) {
		count_as_blind(member, now);
		rec->exact = false;
	}
}
