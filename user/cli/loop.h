/* The main loop of a tracing command: runs a session until a deadline, a signal or the target's
 * end. */
#pragma once

#include "capture/session.h"
#include "output/text/progress.h"

struct loop {
	const struct capture_options *options;
	struct session *session;
	struct events events;
	struct progress progress;
	double duration; /* seconds; 0 for no limit */
	uint64_t ends_at;
	bool shows_progress; /* on a terminal; the caller may set it */
	bool announced, interrupted;
};

/* Opens the session, says "attached", and lets a launched command start. */
int loop_start(struct loop *loop, const struct capture_options *options, double duration,
	       struct symbols *symbols, struct error *err);

/* The last two of those, for a caller that has opened `events` and `session` itself. */
int loop_begin(struct loop *loop, struct error *err);

/* Returns true at `time` (CLOCK_MONOTONIC), or false as soon as tracing is over. */
bool loop_run_until(struct loop *loop, uint64_t time);

/* Closes the session and gives the exit status: `status`, unless that is 0 and a command was
 * launched. Then it is the command's own, once that has ended. */
int loop_finish(struct loop *loop, int status);
