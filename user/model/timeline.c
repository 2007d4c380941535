#include "model/timeline.h"

const struct frame coroutine_frame = { .name = "[coroutine]" };

struct step step_gap(const struct step *at, enum gap_cause cause, uint64_t lost)
{
	return (struct step){ .kind = STEP_GAP,
			      .time_ns = at->time_ns,
			      .pid = at->pid,
			      .tid = at->tid,
			      .cause = cause,
			      .lost = lost };
}
