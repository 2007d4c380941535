/* What grew and what shrank between two recordings. They may differ in length, so shares are
 * compared, not counts. */
#pragma once

#include "output/table.h"

/* Each table has at most `limit` rows, largest change first. There are none if no share changed. */
table_list diff_tables(const struct recording *rec, const struct recording *base, size_t limit);
