/* A session with names of its own, which go when it does. */
#pragma once

#include "capture/session.h"

struct feed {
	struct capture_options options;
	struct symbols symbols;
	struct session *session; /* NULL while it is closed */
};

/* The caller has set `options`. `proc` is the process that their PID stood for at the start; if
 * that has ended, the PID may be another's, and this fails. */
int feed_open(struct feed *feed, struct event_base *base, const struct process *proc,
	      struct error *err);
void feed_close(struct feed *feed);
