/* Decides which rows have series of their own. There are only so many places, and they follow what
 * is hot; the rest is counted under `other`. */
#pragma once

#include "model/recording.h"
#include "serve/series.h"

/* The caller sets the first three fields, and zeroes the rest. */
struct places {
	struct series **counts, **times; /* `times` may be NULL */
	size_t most;
	size_t taken;
	double changes; /* of places, lately */
	uint64_t judged_at;
};

/* `rec` holds what has happened since the last one, and ends at `now`. */
void places_add(struct places *places, const struct recording *rec, uint64_t now);
