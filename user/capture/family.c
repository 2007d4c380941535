#include "capture/family.h"

#include <sys/param.h>

#include "base/clock.h"
#include "proc/cgroup.h"

#define LAST_PID_PATH "/proc/sys/kernel/ns_last_pid"
#define GLANCE_NS (3 * NS_PER_MS)
#define SEARCH_NS (100 * NS_PER_MS)  /* a process can enter a cgroup with no fork */
#define EAGER_NS (NS_PER_SECOND / 2) /* a worker that has ended is soon replaced */
/* The pauses are at least so many times the cost of a search. */
#define GLANCE_RESTS 10
#define SEARCH_RESTS 1000
/* A process that moves between two folders can escape one search. */
#define MOST_ABSENCES 2

static int compare_pids(const void *one, const void *other)
{
	return *(const pid_t *)one - *(const pid_t *)other;
}

static void sort_pids(pid_list *pids)
{
	if (pids->count)
		qsort(pids->items, pids->count, sizeof(pid_t), compare_pids);
}

static bool is_among(const pid_list *sorted, pid_t pid)
{
	return sorted->count &&
	       bsearch(&pid, sorted->items, sorted->count, sizeof(pid), compare_pids);
}

static bool is_member(const struct family *family, pid_t pid)
{
	vec_each(member, &family->members)
		if ((*member)->proc.pid == pid)
			return true;
	return false;
}

static bool is_new(const struct family *family, pid_t pid)
{
	if (is_among(&family->seen, pid) &&
	    !(is_among(&family->buried, pid) && process_is_running(pid)))
		return false;
	/* vmscope and its keepers may be in the cgroup themselves. */
	return !is_member(family, pid) &&
	       !(family->tracer->options->cgroup && process_is_tracer(pid));
}

static void admit_failure(struct recording *notes, pid_t pid, enum arrival arrival,
			  const struct error *err)
{
	if (!pid)
		recording_warn(notes, "some processes are outside vmscope's PID namespace, and "
				      "were not traced; run it in the host's");
	else if (process_is_running(pid))
		recording_warn(notes, "PID %d was not traced: %s", pid, err->message);
	else if (arrival == ARRIVAL_LATE)
		recording_warn(notes, "a child process ended before it could be "
				      "looked at; if it ran a VM, its events are missing");
	else
		return;
	notes->exact = false;
}

static void adopt(struct family *family, pid_t pid, enum arrival arrival)
{
	struct error err;
	struct member *member =
		member_open(family->tracer, pid, family->searched_at ?: clock_ns(), &err);

	if (!member) {
		admit_failure(tracer_notes(family->tracer), pid, arrival, &err);
		return;
	}
	vec_push(&family->members, member);
	if (arrival == ARRIVAL_ATTACHED && family->tracer->options->cgroup)
		member->since = 0; /* or thousands would be watched as closely as a newborn */
	else
		family->changed_at = clock_ns();
	member_look_for_vm(member, arrival);
}

static void adopt_from(struct family *family, const pid_list *found, size_t first,
		       enum arrival arrival, uint64_t *spent_ns)
{
	for (size_t i = first; i < found->count; i++)
		if (is_new(family, found->items[i])) {
			uint64_t began = clock_ns();

			adopt(family, found->items[i], arrival);
			*spent_ns += clock_ns() - began;
		}
}

static void keep_buried_among_seen(struct family *family)
{
	size_t kept = 0;

	vec_each(pid, &family->buried)
		if (is_among(&family->seen, *pid) && !is_member(family, *pid))
			family->buried.items[kept++] = *pid;
	family->buried.count = kept;
}

void family_adopt(struct family *family, enum arrival arrival)
{
	const struct capture_options *options = family->tracer->options;
	uint64_t began = clock_ns(), adopting_ns = 0, cost;
	pid_list found = { 0 };

	if (options->cgroup) {
		cgroup_processes(options->cgroup, &found);
		adopt_from(family, &found, 0, arrival, &adopting_ns);
	}
	/* The members grow meanwhile, which reaches grandchildren too. */
	for (size_t i = 0; !options->cgroup && i < family->members.count; i++) {
		size_t first = found.count;

		process_children(&family->members.items[i]->proc, &found);
		adopt_from(family, &found, first, arrival, &adopting_ns);
	}
	sort_pids(&found);
	vec_free(&family->seen);
	family->seen = found;
	keep_buried_among_seen(family);
	if (options->cgroup)
		vec_each(member, &family->members)
			(*member)->absences =
				is_among(&found, (*member)->proc.pid) ? 0 : (*member)->absences + 1;
	cost = clock_ns() - began - adopting_ns;
	family->searched_at = began;
	family->next_glance = clock_ns() + cost * GLANCE_RESTS;
	family->next_search = clock_ns() + MIN(MAX(SEARCH_NS, cost * SEARCH_RESTS), NS_PER_SECOND);
}

/* A child of a process with probes has its traps, or waits for its own. */
static bool is_eager(const struct family *family, uint64_t now)
{
	if (!family->tracer->options->is_unhurried || now < family->changed_at + EAGER_NS)
		return true;
	vec_each(member, &family->members)
		if ((*member)->tracee && tracee_instance((*member)->tracee)->plan->sites.count)
			return true;
	return false;
}

/* A new process has its PID a moment before it can be found, so a fork is good for two searches. */
static bool may_have_forked(struct family *family)
{
	long last_pid = kernel_number(LAST_PID_PATH);
	bool had_forked = family->has_forked;

	family->has_forked = last_pid < 0 || last_pid != family->last_pid;
	family->last_pid = last_pid;
	return had_forked || family->has_forked;
}

uint64_t family_step(struct family *family, uint64_t now)
{
	uint64_t pause;

	if (!family->tracer->options->request.children)
		return UINT64_MAX;
	if (now < family->next_glance)
		return family->next_glance;
	if (may_have_forked(family) || now >= family->next_search)
		family_adopt(family, ARRIVAL_LATE);
	pause = is_eager(family, now) ? GLANCE_NS : SEARCH_NS;
	return family->next_glance = MAX(family->next_glance, (now / pause + 1) * pause);
}

void family_bury(struct family *family)
{
	for (size_t i = family->members.count; i--;) {
		struct member *member = family->members.items[i];

		if (!member->has_ended && member->absences < MOST_ABSENCES)
			continue;
		member_retire(member);
		if (i < family->named)
			continue;
		vec_push(&family->buried, member->proc.pid);
		sort_pids(&family->buried);
		member_close(member);
		family->members.items[i] = family->members.items[--family->members.count];
		family->changed_at = clock_ns();
		family->next_glance = MIN(family->next_glance, family->changed_at + GLANCE_NS);
	}
}

void family_free(struct family *family)
{
	vec_each(member, &family->members)
		member_close(*member);
	vec_free(&family->members);
	vec_free(&family->seen);
	vec_free(&family->buried);
}
