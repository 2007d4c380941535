/* A session with names of its own, which go when it does. */
#pragma once

#include "capture/session.h"

struct feed {
	struct capture_options options;
	const struct process *proc; /* what its PID stood for at the start; NULL for a cgroup */
	const char *service;	    /* NULL for a PID */
	struct symbols symbols;
	struct session *session; /* NULL while it is closed */
	uint64_t opened_at;
};

/* The caller has set the first three fields. If the process has ended, its PID may be another's,
 * and this fails. */
int feed_open(struct feed *feed, struct event_base *base, struct error *err);

/* As session_collect_parts(). Every row has its PID, and every process is listed. */
recording_list feed_collect(struct feed *feed);

/* Initialises `whole` with all such parts side by side. */
void feed_join(const recording_list *parts, struct recording *whole);

void feed_close(struct feed *feed);
