/* Sums a recording's stacks by function or by line. There may be a million of those, of which a
 * table shows a few, so only the largest become rows. */
#pragma once

#include "model/recording.h"

/* Both add at least the `limit` largest sums, keyed by `function`, and return how many there are in
 * all. A function's `total_ns` is its count with all that it called. */
size_t hottest_functions(struct rows *rows, const struct recording *rec, size_t limit);
size_t hottest_lines(struct rows *rows, const struct recording *rec, size_t limit);
