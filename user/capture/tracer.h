/* What all the processes of one session share. */
#pragma once

#include "base/events.h"
#include "capture/coverage.h"
#include "capture/options.h"
#include "probe/kernel.h"

struct tracer {
	const struct capture_options *options;
	struct symbols *symbols;
	struct kernel kernel;
	struct builds builds;
	struct event *step; /* the session's timer; a member may set it off early */

	/* Since the last collection or, before any, since the first program was traced. */
	uint64_t collected_at;
	struct recording finished; /* from tracees that have ended, and warnings about processes */
	struct coverage coverage;

	unsigned traced;      /* programs so far, less those whose results were dropped */
	enum unit unit;	      /* of them all, once there is one */
	struct error refusal; /* why the last attempt to trace a VM failed */
};
