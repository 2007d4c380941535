/* What a reader must know to trust a recording: totals, accuracy, losses, cost and warnings. */
#pragma once

#include "model/recording.h"

struct fact {
	const char *label;
	char *text; /* printable */
};
typedef VEC(struct fact) fact_list;

fact_list summary_facts(const struct recording *rec);

/* Without the warnings that the reader has from the summary of `shown`, which may be NULL. */
fact_list summary_facts_after(const struct recording *rec, const struct recording *shown);

void facts_free(fact_list *facts);

/* For a recording with no rows: whether nothing was seen, or all was left out. To be freed. */
char *summary_emptiness(const struct recording *rec);

/* The title, what the numbers are, and whether they are exact, in one line. To be freed. */
char *summary_line(const struct recording *rec);
