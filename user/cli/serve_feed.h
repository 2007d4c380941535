/* A session that libevent's loop runs, with names of its own that go when it does. */
#pragma once

#include <event2/event.h>

#include "capture/session.h"

struct feed {
	struct capture_options options;
	struct symbols symbols;
	struct session *session; /* NULL while it is closed */
	struct event *readable;
	void (*on_end)(void *context); /* the target has ended; this must close the feed */
	void *context;
};

/* The caller has set `options`, `on_end` and `context`. `proc` is the process that the options' PID
 * stood for at the start; if that has ended, the PID may be another's, and this fails. */
int feed_open(struct feed *feed, struct event_base *base, const struct process *proc,
	      struct error *err);
void feed_close(struct feed *feed);
