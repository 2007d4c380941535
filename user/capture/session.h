/* One command run against one target: some processes, the programs that they exec and, if asked,
 * their children; or a cgroup. It does its work in the caller's event loop:
 *
 *	while (!session_has_ended(session))
 *		events_wait(events, deadline);
 *	session_stop(session);
 *	session_collect(session, &rec);
 */
#pragma once

#include "base/events.h"
#include "capture/options.h"

struct session;

/* Attaches, or launches the command with its probes in place. A command that is not itself a VM
 * is launched all the same, and watched until it loads one. `options` and `symbols` must outlive
 * the session. */
struct session *session_open(const struct capture_options *options, struct symbols *symbols,
			     struct event_base *base, struct error *err);

/* The same, for a caller that must tell a VM with nothing of the kind from one that was refused. */
struct session *session_try(const struct capture_options *options, struct symbols *symbols,
			    struct event_base *base, enum fit *fit, struct error *err);

/* Removes the probes. A launched command is left running if it has not ended. */
void session_close(struct session *session);

/* The first VM, once its probes are live; NULL before, and after it has ended. */
const struct instance *session_instance(const struct session *session);

/* Fails, with the reason, if no VM has been traced. */
int session_check(const struct session *session, struct error *err);

/* Lets a launched command start; does nothing for a PID. */
int session_release(struct session *session, struct error *err);

/* A cgroup never does. */
bool session_has_ended(const struct session *session);

/* Nothing that happens later is counted. */
void session_stop(struct session *session);

/* Initialises `rec` with what has been seen since the last call, for PARTS_NONE. */
void session_collect(struct session *session, struct recording *rec);

typedef VEC(struct recording) recording_list;

/* The same with a recording for each part. Parts by unit or by VM keep their places in the list.
 * Where VMs are apart, the first has only warnings, and one whose processes have all gone is
 * `ended`. */
recording_list session_collect_parts(struct session *session);
void recordings_free(recording_list *parts);

/* How many of its processes run a VM that is traced, and one that is not. */
struct session_census {
	unsigned traced, refused;
};

struct session_census session_census(const struct session *session);

/* Adds such a recording to a running total, which starts from recording_init(). */
void session_accumulate(struct recording *total, const struct recording *rec);

/* Waits for a launched command, and gives its exit code. */
int session_await_command(struct session *session);
