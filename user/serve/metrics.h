/* Prometheus metrics. Nothing here points into a recording's symbols. */
#pragma once

#include <stdio.h>

#include "serve/places.h"

enum family {
	FAMILY_OPCODES,
	FAMILY_OPCODE_SAMPLES,
	FAMILY_CALLS,
	FAMILY_EXITS,
	RANKED_FAMILIES,
	FAMILY_SELF_SECONDS = RANKED_FAMILIES,
	FAMILY_EVENTS,
	FAMILY_LOST,
	FAMILY_CUT,
	FAMILY_GAPS,
	FAMILY_TRACED_SECONDS,
	FAMILY_COVERED_SECONDS,
	FAMILY_PROBE_SECONDS,
	FAMILY_EXACT,
	FAMILY_BUDGET,
	FAMILY_INFO,
	FAMILY_UP,
	FAMILY_TRACED_PROCESSES,
	FAMILY_UNTRACED_PROCESSES,
	FAMILY_SHED,
	FAMILY_TRACER_CPU,
	FAMILY_TRACER_MEMORY,
	FAMILY_COUNT,
};

/* Those of one process, of one VM in a service, of a service, or of the tracer. */
struct metrics {
	char *labels;	   /* that all its series have */
	uint64_t ended_at; /* 0 while the process runs */
	struct series *families[FAMILY_COUNT];
	struct places places[RANKED_FAMILIES];
};

typedef VEC(struct metrics *) metrics_list;

/* Takes over `labels`. `cap` is on the named series of a family. */
struct metrics *metrics_new(char *labels, size_t cap);

/* `rec` holds what has happened since the last one of its command, under this overhead budget. */
void metrics_add(struct metrics *metrics, const struct recording *rec, double budget);

/* Time in which a command had no probes, so that an unknown number of its events is missing. It may
 * go on from the last such time. Does nothing if the command has no series here. */
void metrics_add_gap(struct metrics *metrics, enum command command, uint64_t ns, bool goes_on);

/* For a family whose only label is the command; with a negative one, for a family that has none. */
void metrics_set(struct metrics *metrics, enum family family, int command, uint64_t value);

void metrics_free(struct metrics *metrics);

/* In the text format, version 0.0.4. */
void metrics_write(FILE *out, const metrics_list *all);
