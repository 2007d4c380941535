/* What grew and what shrank between two recordings: by amount, which shows what got slower, and by
 * share, which holds for runs of any length. What chance alone would explain is left out. */
#pragma once

#include "output/table.h"

/* Each table has at most `limit` rows, largest change first. There are none if nothing changed. */
table_list diff_tables(const struct recording *rec, const struct recording *base, size_t limit);

/* A sentence on how the total changed, to be freed. */
char *diff_total(const struct recording *rec, const struct recording *base);

#define NO_CHANGE "No share changed, and no amount, by more than chance would explain."
