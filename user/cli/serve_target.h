/* One process of `serve`: a session for each family of metrics that it offers. */
#pragma once

#include "cli/serve_feed.h"
#include "output/metrics.h"

#define SERVED_COMMANDS (COMMAND_EXITS + 1) /* ops, calls and exits */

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

bool served_is_live(const struct served *served);
void served_close(struct served *served);
