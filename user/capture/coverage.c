#include "capture/coverage.h"

#include <math.h>

/* A shorter gap lowers the coverage, but is not worth a sentence. */
#define NOTABLE_BLIND_SHARE 0.02

void coverage_add(struct coverage *coverage, double traced, double live)
{
	coverage->traced += traced;
	if (live < traced) {
		coverage->governed += traced;
		coverage->live += live;
	}
}

void coverage_report(struct coverage *coverage, struct recording *rec)
{
	double traced = fmax(coverage->traced, 0);
	double blind = coverage->blind > 0 ? coverage->blind / (traced + coverage->blind) : 0;
	/* Idle processes, whose probes never close, must not make a count look more complete. */
	double live = coverage->governed > 0 ? coverage->live / coverage->governed : 1;

	rec->covered_seconds = rec->seconds * live * (1 - blind);
	if (blind > NOTABLE_BLIND_SHARE)
		recording_warn(rec,
			       "for part of the time a VM ran with no probes on it: after a fork "
			       "or an exec it takes a moment to attach again");
	*coverage = (struct coverage){ 0 };
}
