/* Prometheus metrics. A series, once it exists, stays and only grows; so past the cap it is the
 * newcomers that are counted under `other`. Nothing here points into a recording's symbols. */
#pragma once

#include <stdio.h>

#include "model/recording.h"

enum family {
	FAMILY_OPCODES,
	FAMILY_OPCODE_SAMPLES,
	FAMILY_CALLS,
	FAMILY_SELF_SECONDS,
	FAMILY_EXITS,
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
	FAMILY_COUNT,
};

struct series;

/* Those of one process. The caller sets the first two fields and zeroes the rest. */
struct metrics {
	int pid;
	size_t cap; /* on the named series of a family */
	struct series *families[FAMILY_COUNT];
};

/* `rec` holds what has happened since the last one of its command, under this overhead budget. */
void metrics_add(struct metrics *metrics, const struct recording *rec, double budget);

/* Time in which a command had no probes, so that an unknown number of its events is missing. */
void metrics_add_gap(struct metrics *metrics, enum command command, uint64_t ns);

void metrics_free(struct metrics *metrics);

/* In the text format, version 0.0.4. */
void metrics_write(FILE *out, const struct metrics *processes, size_t count);
