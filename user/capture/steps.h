/* Turns the events that BPF ships for `trace` into the steps of a timeline, and filters them. */
#pragma once

#include "base/clock.h"
#include "capture/names.h"
#include "model/timeline.h"
#include "probe/probes.h"

struct steps_thread;

struct steps {
	/* Set by the caller. */
	const struct timeline *timeline;
	struct names *names;
	const struct settings *settings;
	struct clock_pair started;

	double ns_per_tick;		    /* fixed at first use, so that time never runs back */
	VEC(struct steps_thread *) threads; /* by BPF's slot */
	VEC(const char *) ops;		    /* by number */
	uint64_t filtered, unresolved;
};

/* Takes a RECORD_EVENTS. */
void steps_record(struct steps *steps, const void *record, size_t size);

/* Marks what is missing at the end of each thread. `window` is the number of the last one if it
 * was open to the end, else 0; `killed` means that the VM's last batches were never seen. */
void steps_finish(struct steps *steps, struct probes *probes, uint32_t window, bool killed,
		  struct recording *rec);

void steps_free(struct steps *steps);
