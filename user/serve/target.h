/* One process of `serve`: a session for each family of metrics that it offers. */
#pragma once

#include "serve/feed.h"
#include "serve/metrics.h"
#include "serve/serve.h"

struct served {
	struct process proc;
	struct event_base *base;
	struct metrics *metrics;
	struct served_feed {
		struct feed feed;
		struct served *owner;
		struct interner said; /* the warnings that are in the log */
	} feeds[SERVED_COMMANDS];
};

/* Attaches to metrics->pid. `wanted` has a bit for each command; those that trap share the options'
 * budget equally. Fails only if none of them works. Call served_close() either way. */
int served_open(struct served *served, struct event_base *base, struct metrics *metrics,
		const struct capture_options *options, unsigned wanted, struct error *err);

/* Brings the metrics up to date. */
void served_collect(struct served *served);

/* Closes the sessions whose processes have ended. False once none is left. */
bool served_check(struct served *served);

void served_close(struct served *served);
