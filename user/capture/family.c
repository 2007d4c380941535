#include "capture/family.h"

#include "base/clock.h"

static bool is_known(const struct family *family, pid_t pid)
{
	vec_each(member, &family->members)
		if ((*member)->proc.pid == pid)
			return true;
	vec_each(seen, &family->seen)
		if (*seen == pid)
			return true;
	return false;
}

static void adopt(struct family *family, pid_t pid, enum arrival arrival)
{
	struct tracer *tracer = family->members.items[0]->tracer;
	struct error err;
	struct member *member = member_open(tracer, pid, family->searched_at ?: clock_ns(), &err);

	if (member) {
		vec_push(&family->members, member);
		member_look_for_vm(member, arrival);
		return;
	}
	if (process_is_running(pid))
		recording_warn(&tracer->finished, "PID %d was not traced: %s", pid, err.message);
	else if (arrival == ARRIVAL_LATE)
		recording_warn(&tracer->finished,
			       "a child process ended before it could be "
			       "looked at; if it ran a VM, its events are missing");
	else
		return;
	tracer->finished.exact = false;
}

void family_adopt(struct family *family, enum arrival arrival)
{
	pid_list children = { 0 };
	uint64_t now = clock_ns();

	/* The members grow meanwhile, which reaches grandchildren too. */
	for (size_t i = 0; i < family->members.count; i++) {
		size_t next = children.count;

		process_children(&family->members.items[i]->proc, &children);
		for (; next < children.count; next++)
			if (!is_known(family, children.items[next]))
				adopt(family, children.items[next], arrival);
	}
	vec_free(&family->seen);
	family->seen = children;
	family->searched_at = now;
}

void family_bury(struct family *family)
{
	for (size_t i = family->members.count; i--;) {
		struct member *member = family->members.items[i];

		if (!process_has_ended(&member->proc))
			continue;
		member_retire(member);
		if (i) {
			member_close(member);
			family->members.items[i] = family->members.items[--family->members.count];
		}
	}
}

void family_free(struct family *family)
{
	vec_each(member, &family->members)
		member_close(*member);
	vec_free(&family->members);
	vec_free(&family->seen);
}
