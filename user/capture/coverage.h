/* Adds up, over all processes and programs of a session, how much of their time the probes saw. */
#pragma once

#include "model/recording.h"

/* In seconds. Zeroed is empty. */
struct coverage {
	double traced; /* with a tracee */
	double blind;  /* a VM may have been running, and had no tracee */
	/* The part of `traced` in which a governor was closing probes, and of that the live part.
	 */
	double governed, live;
};

/* One tracee's time, and the part of it in which its probes were live. */
void coverage_add(struct coverage *coverage, double traced, double live);

/* Sets the covered part of the recording's `seconds`, says why if it is less, and starts afresh. */
void coverage_report(struct coverage *coverage, struct recording *rec);
