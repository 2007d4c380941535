#include "capture/member.h"

#include <sys/param.h>

#include "base/clock.h"
#include "capture/footprint.h"

#define WATCH_NS (100 * NS_PER_MS)
#define QUICK_WATCH_NS (2 * NS_PER_MS) /* in a program's first second, if it has no tracee */
#define EXEC_WATCH_NS                                                              \
	(10 * NS_PER_MS) /* a child, or a process that has exec'd, may do so again \
			  */

static void on_end(evutil_socket_t fd, short what, void *context)
{
	struct member *member = context;

	(void)fd, (void)what;
	member->has_ended = true;
	event_active(member->tracer->step, EV_TIMEOUT, 0);
}

static void move_to(struct member *member, struct account *account)
{
	if (member->account)
		member->account->members--;
	member->account = account;
	if (account)
		account->members++;
}

static void close_tracee(struct member *member)
{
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
	member->ended = event_watch(event_get_base(tracer->step), member->proc.pidfd, EV_READ,
				    on_end, member);
	move_to(member, tracer->accounts.items[0]);
	return member;
}

void member_close(struct member *member)
{
	close_tracee(member);
	move_to(member, NULL);
	event_drop(&member->ended);
	process_close(&member->proc);
	free(member);
}

static void count_as_blind(struct member *member, uint64_t now)
{
	struct account *account = member->account;

	if (account->traced && now > member->accounted_at) /* else the report starts now */
		account->coverage.blind += (double)(now - member->accounted_at) / NS_PER_SECOND;
	member->accounted_at = now;
}

static void welcome_tracee(struct member *member)
{
	struct account *account = member->account;

	if (tracee_came_late(member->tracee))
		count_as_blind(member, clock_ns());
	member->accounted_at = clock_ns();
	account->unit = plan_unit(tracee_instance(member->tracee)->plan, account->finished.command);
	if (!account->traced++)
		account->collected_at = clock_ns();
}

/* A cgroup may hold VMs that have no events of this kind, and then none are missing. */
static bool is_refusal(const struct member *member, enum fit fit)
{
	return fit == FIT_REFUSED || (fit == FIT_NOT_OFFERED && !member->tracer->options->cgroup);
}

static bool has_room(const struct member *member)
{
	struct error ignored;

	return !footprint_check(member->tracer->options->max_memory, &ignored);
}

static int read_target(struct member *member, struct target *target, struct error *err)
{
	struct tracer *tracer = member->tracer;

	member->code_seen = mappings_code_hash(&member->proc);
	return traces_many(tracer->options)
		       ? target_among(target, &member->proc, &tracer->binaries, err)
		       : target_from_process(target, &member->proc, err);
}

enum fit member_trace(struct member *member, const char *path, enum arrival arrival,
		      struct error *err)
{
	uint64_t began = clock_ns();
	struct account *account;
	struct target target;
	enum fit fit;

	if (path) {
		int code = target_from_file(&target, path, err);

		if (code) /* the kernel may know how to run it */
			return error_is_shortage(code) ? FIT_REFUSED : FIT_NO_VM;
		target.argv = member->tracer->options->argv;
	} else if (read_target(member, &target, err)) {
		return FIT_REFUSED;
	}
	fit = tracee_open(&member->tracee, &account, &target, &member->proc, arrival,
			  member->tracer, err);
	move_to(member, account);
	member->refused = is_refusal(member, fit);
	member->needs_room = member->refused && !has_room(member);
	if (fit == FIT_SERVED)
		welcome_tracee(member);
	else if (!member->refused)
		member->accounted_at = began;
	return fit;
}

static void report_refusal(struct member *member, const struct error *err)
{
	struct recording *rec = &member->account->finished;

	member->tracer->refusal = *err;
	recording_warn(rec, "PID %d was not traced: %s", member->proc.pid, err->message);
	rec->exact = false;
}

void member_look_for_vm(struct member *member, enum arrival arrival)
{
	struct error err;
	enum fit fit = member_trace(member, NULL, arrival, &err);

	if (fit == FIT_SERVED || fit == FIT_NO_VM)
		return;
	if (!is_refusal(member, fit)) {
		member->tracer->refusal = err;
		recording_warn(tracer_notes(member->tracer), "%s", err.message);
	} else if (process_has_memory(&member->proc)) {
		report_refusal(member, &err);
	} else if (member->refused) {
		recording_warn(
			&member->account->finished,
			"a VM ended before its probes were in place, so its events are missing");
		member->account->finished.exact = false;
	}
}

void member_retire(struct member *member)
{
	const struct error *refusal;

	if (member->refused)
		count_as_blind(member, clock_ns());
	member->refused = member->needs_room = false;
	if (!member->tracee)
		return;
	tracee_stop(member->tracee);
	refusal = &tracee_instance(member->tracee)->status.refusal;
	if (refusal->message[0]) {
		report_refusal(member, refusal);
		member->refused = true;
		member->account->traced--;
	} else {
		tracee_collect(member->tracee, clock_ns());
	}
	close_tracee(member);
}

/* The old program's tracee saw nothing of the new one, from a moment after the last look. */
static void follow_exec(struct member *member, uint64_t now)
{
	struct coverage *coverage = &member->account->coverage;
	bool was_traced = member->tracee;

	member_retire(member);
	if (was_traced && now > member->accounted_at)
		coverage->traced -= (double)(now - member->accounted_at) / NS_PER_SECOND;
	process_follow_exec(&member->proc);
	member->code_seen = 0;
	member->since = now;
	member->has_execed = true;
}

static void watch(struct member *member, uint64_t now)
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
	if (member->needs_room
		    ? has_room(member)
		    : !member->tracee && mappings_code_hash(&member->proc) != member->code_seen)
		member_look_for_vm(member, ARRIVAL_LATE);
	else if (!member->tracee && !member->refused && member->code_seen)
		member->accounted_at = now;
}

static uint64_t next_watch(const struct member *member, uint64_t now)
{
	const struct tracer *tracer = member->tracer;
	uint64_t age = now - member->since;
	uint64_t latest = tracer_next_look(tracer, now, WATCH_NS, 0), pause = WATCH_NS;

	if (!member->tracee && age < NS_PER_SECOND)
		pause = QUICK_WATCH_NS;
	else if (tracer->options->request.children ||
		 (member->has_execed && age < 10 * NS_PER_SECOND))
		pause = EXEC_WATCH_NS;
	return MIN(now + (tracer->stretch > 1 ? MAX(pause, age / 4) : pause), latest);
}

uint64_t member_step(struct member *member, uint64_t now)
{
	uint64_t next;

	if (now >= member->next_watch) {
		watch(member, now);
		now = clock_ns();
		member->next_watch = next_watch(member, now);
	}
	next = member->tracee ? tracee_step(member->tracee, now) : UINT64_MAX;
	return MIN(next, member->next_watch);
}

void member_collect(struct member *member, uint64_t now, uint64_t since)
{
	if (member->tracee)
		tracee_collect(member->tracee, since);
	if (member->refused) {
		count_as_blind(member, now);
		member->account->finished.exact = false;
	}
}
