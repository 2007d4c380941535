#include "capture/session.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/family.h"
#include "capture/footprint.h"
#include "proc/spawn.h"

#define MEMBERS_PER_STRETCH 8
#define MOST_STRETCH 20
#define TIDY_NS NS_PER_SECOND /* after a look for a VM: the next may be of the same files */

struct session {
	struct tracer tracer;
	struct family family;
	struct footprint footprint;
	struct spawn spawn;
	int exit_code; /* of a sole target; -1 if unknown */
	enum fit fit;  /* of the last process that was named */
	bool target_ended;
	uint64_t began_at, stopped_at, tidied_at;
};

/* NULL if the target is not one process. */
static struct member *target_of(const struct session *session)
{
	return session->family.named == 1 ? session->family.members.items[0] : NULL;
}

static void look_at_memory(struct session *session)
{
	const struct member *target = target_of(session);

	footprint_look(&session->footprint, target ? &target->proc : NULL, &session->tracer.pools,
		       clock_ns() - (target ? target->since : session->began_at));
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

static void remove_ended(struct session *session)
{
	const struct member *target = target_of(session);
	bool ended = session->family.named;

	for (size_t i = 0; i < session->family.named; i++)
		ended &= session->family.members.items[i]->has_ended;
	if (ended && !session->target_ended) {
		session->target_ended = true;
		if (target)
			session->exit_code = session->tracer.options->argv
						     ? session_await_command(session)
						     : process_exit_code(&target->proc);
		look_at_memory(session);
	}
	family_bury(&session->family);
}

static void keep_house(struct session *session, uint64_t now)
{
	struct tracer *tracer = &session->tracer;
	size_t stretch = tracer->options->is_unhurried
				 ? MOST_STRETCH
				 : session->family.members.count / MEMBERS_PER_STRETCH;

	tracer->stretch = MIN(MAX(stretch, 1), MOST_STRETCH);
	if (now >= session->footprint.next_look && !tracer->options->is_unhurried)
		look_at_memory(session);
	if (!tracer->binaries.is_used)
		session->tidied_at = now;
	else if (now > session->tidied_at + TIDY_NS)
		binaries_tidy(&tracer->binaries);
}

static void step(evutil_socket_t fd, short what, void *context)
{
	struct session *session = context;
	uint64_t next;

	(void)fd, (void)what;
	if (session->stopped_at)
		return;
	remove_ended(session);
	next = family_step(&session->family, clock_ns());
	keep_house(session, clock_ns());
	pools_step(&session->tracer.pools, clock_ns());
	vec_each(member, &session->family.members) {
		uint64_t wanted = (*member)->has_ended ? next : member_step(*member, clock_ns());

		next = MIN(wanted, next);
	}
	event_schedule(session->tracer.step, next);
}

/* One that holds no VM must have a way to come by one. */
static int trace_named(struct session *session, pid_t pid, struct error *err)
{
	struct tracer *tracer = &session->tracer;
	const struct capture_options *options = tracer->options;
	struct member *member = member_open(tracer, pid, clock_ns(), err);
	enum fit fit;

	if (!member)
		return -ESRCH;
	vec_push(&session->family.members, member);
	session->family.named++;
	fit = member_trace(member, session->spawn.path,
			   options->argv ? ARRIVAL_LAUNCHED : ARRIVAL_ATTACHED, err);
	session->fit = fit;
	if (fit != FIT_NO_VM)
		return fit == FIT_SERVED ? 0 : -ENOTSUP;
	tracer->refusal = *err;
	return options->argv || options->wait || options->request.children ? 0 : -ENODEV;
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
	code = kernel_check(&tracer->kernel, err);
	if (!code && options->argv)
		code = trace_named(session, session->spawn.pid, err);
	vec_each(pid, &options->pids)
		code = code ?: trace_named(session, *pid, err);
	if (code)
		return code;
	if (options->cgroup)
		fail_hint(&tracer->refusal, -ENODEV, "`vmscope info --cgroup` lists its processes",
			  "no VM that vmscope knows ran in the cgroup %s", options->cgroup);
	if (options->request.children && !options->argv)
		family_adopt(&session->family, ARRIVAL_ATTACHED);
	look_at_memory(session);
	event_schedule(tracer->step, 0);
	return options->argv || options->wait || options->cgroup ? 0 : session_check(session, err);
}

struct session *session_open(const struct capture_options *options, struct symbols *symbols,
			     struct event_base *base, struct error *err)
{
	enum fit fit;

	return session_try(options, symbols, base, &fit, err);
}

struct session *session_try(const struct capture_options *options, struct symbols *symbols,
			    struct event_base *base, enum fit *fit, struct error *err)
{
	struct session *session = xcalloc(1, sizeof(*session));
	int code;

	*session = (struct session){
		.tracer = { options, symbols, .stretch = 1 },
		.family.tracer = &session->tracer,
		.began_at = clock_ns(),
		.spawn.channel = -1,
		.exit_code = -1,
	};
	session->tracer.step = evtimer_new(base, step, session);
	accounts_init(&session->tracer.accounts, symbols, options->request.command);
	code = start(session, err);
	*fit = session->fit;
	if (!code)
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
	pools_free(&session->tracer.pools);
	precedents_free(&session->tracer.precedents);
	builds_free(&session->tracer.builds);
	binaries_free(&session->tracer.binaries);
	accounts_free(&session->tracer.accounts);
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
	vec_each(account, &session->tracer.accounts)
		if ((*account)->traced)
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
	return session->target_ended && session->family.members.count == session->family.named;
}

void session_stop(struct session *session)
{
	if (session->stopped_at)
		return;
	vec_each(member, &session->family.members)
		(*member)->has_ended = process_has_ended(&(*member)->proc);
	remove_ended(session);
	session->stopped_at = clock_ns();
	event_schedule(session->tracer.step, UINT64_MAX);
	vec_each(member, &session->family.members)
		if ((*member)->tracee)
			tracee_stop((*member)->tracee);
}

struct session_census session_census(const struct session *session)
{
	struct session_census census = { 0 };

	vec_each(member, &session->family.members) {
		census.traced += (*member)->tracee != NULL;
		census.refused += (*member)->refused;
	}
	return census;
}

static void describe_target(const struct session *session, const struct account *account,
			    struct target_facts *facts)
{
	const struct member *target = target_of(session);

	facts->pid = account->pid ?: target ? target->proc.pid : 0;
	facts->cgroup = symbols_text(session->tracer.symbols, session->tracer.options->cgroup);
	facts->ended = account->vm ? !account->members : session->target_ended;
	facts->exit_code = session->exit_code;
	facts->peak_rss_bytes = session->footprint.target_bytes;
}

recording_list session_collect_parts(struct session *session)
{
	struct tracer *tracer = &session->tracer;
	uint64_t since = clock_ns(), now = session->stopped_at ?: since, peak;
	recording_list parts = { 0 };

	vec_each(member, &session->family.members)
		member_collect(*member, now, since);
	look_at_memory(session);
	peak = footprint_of_tracer(&session->footprint);
	vec_each(account, &tracer->accounts) {
		struct recording rec;

		describe_target(session, *account, &(*account)->finished.target);
		account_close_span(*account, &tracer->options->request, now, &rec);
		rec.tracer_peak_bytes = peak;
		if ((*account)->vm && !(*account)->traced)
			rec.covered_seconds = 0;
		/* A process that was never looked at may have been of any part. */
		rec.exact &= !parts.count || tracer->options->parting < PARTS_BY_VM ||
			     parts.items[0].exact;
		vec_push(&parts, rec);
	}
	accounts_prune(&tracer->accounts);
	return parts;
}

void recordings_free(recording_list *parts)
{
	vec_each(rec, parts)
		recording_free(rec);
	vec_free(parts);
}

void session_collect(struct session *session, struct recording *rec)
{
	recording_list parts = session_collect_parts(session);

	// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): there is always a first account
	*rec = parts.items[0];
	vec_free(&parts);
}

void session_accumulate(struct recording *total, const struct recording *rec)
{
	recording_merge(total, rec);
	recording_copy_kind(total, rec);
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
