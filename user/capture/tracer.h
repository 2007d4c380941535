/* What all the processes of one session share. */
#pragma once

#include "base/events.h"
#include "capture/account.h"
#include "capture/pool.h"
#include "probe/kernel.h"
#include "vm/precedents.h"

struct tracer {
	const struct capture_options *options;
	struct symbols *symbols;
	struct kernel kernel;
	struct binaries binaries;
	struct builds builds;
	struct precedents precedents;
	struct pools pools;
	struct event *step; /* the session's timer; a member may set it off early */
	unsigned stretch;   /* how many times less often than a lone process each is looked at */
	account_list accounts;
	struct error refusal; /* why the last attempt to trace a VM failed */
};

/* For warnings that are of no VM. */
static inline struct recording *tracer_notes(const struct tracer *tracer)
{
	return &tracer->accounts.items[0]->finished;
}

/* When to look again at what is looked at every `usual_ns` in a lone process. Among many that is
 * less often, and for all at the same moments; but much changes soon after `born_at`. */
static inline uint64_t tracer_next_look(const struct tracer *tracer, uint64_t now,
					uint64_t usual_ns, uint64_t born_at)
{
	uint64_t longest = usual_ns * tracer->stretch, young = (now - born_at) / 4;

	if (tracer->stretch == 1 || young < usual_ns)
		return now + usual_ns;
	return young < longest ? now + young : (now / longest + 1) * longest;
}
