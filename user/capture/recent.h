/* `exits --last` and `stacks --last`: a ring of the most recent single captures. They stay as BPF
 * sent them until a report is due, so those that are evicted never cost a look-up. */
#pragma once

#include "capture/counts.h"
#include "capture/options.h"

struct raw_capture {
	uint64_t id;
	struct capture_record record;
};

struct recent {
	struct recent_log *log; /* set by the caller */
	VEC(struct raw_capture) ring;
	size_t next;
};

/* Takes a RECORD_CAPTURE. */
void recent_record(struct recent *recent, const struct capture_record *record);

/* Names the captures and moves them to `rec`. `counts` must still have their stacks. */
void recent_drain(struct recent *recent, struct counts *counts, struct recording *rec);

/* Adds the captures of `from`, which may be NULL, and keeps the `most` newest, in order. */
void recent_merge(struct recording *into, const struct recording *from, size_t most);

void recent_free(struct recent *recent);
