/* One process or service of `serve`: a session for each command, and all that those feed. */
#pragma once

#include "serve/feed.h"
#include "serve/history.h"
#include "serve/metrics.h"
#include "serve/serve.h"

#define FEEDS (COMMAND_STACKS + 1)

struct served_feed {
	struct feed feed;
	struct interner said; /* the warnings that are in the log */
	struct history history;
	VEC(struct spool *) listeners; /* each gets all that is collected; not owned */
	uint64_t off_since;	   /* 0 unless it is shed; its gap is in the metrics up to then */
	uint64_t rest_ns, back_at; /* for limits.c */
};

struct storm {
	double seconds, covered_seconds, exits; /* not judged yet */
	double peak_rate;			/* since the last dump */
	uint64_t next_dump;
};

struct served {
	const struct serve_options *options;
	struct event_base *base;
	const struct service *service; /* NULL for a PID */
	struct process proc;
	char *name, *title;   /* in the names of files, and in the log */
	metrics_list metrics; /* its own come first, then those of a service's VMs or processes */
	struct served_feed feeds[FEEDS];
	struct storm storm;
};

/* Attaches to the service, or else to `pid`. It stays where it was opened. Fails only if no command
 * works. Call served_close() either way. */
int served_open(struct served *served, struct event_base *base, const struct serve_options *options,
		const struct service *service, pid_t pid, struct error *err);

/* A feed for this target, not yet open. */
struct feed served_new_feed(struct served *served, enum command command);

/* Brings the metrics, the history and the listeners up to date. */
void served_collect(struct served *served);
void served_collect_one(struct served *served, enum command command);

/* Closes the sessions whose processes have ended. False once none is left, or can come back. */
bool served_check(struct served *served);

/* Turns a command off, and on again. The time between is a gap in its metrics. */
void served_shed(struct served *served, enum command command);
void served_resume(struct served *served, enum command command);

void served_close(struct served *served);
