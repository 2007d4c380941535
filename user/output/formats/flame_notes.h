/* The lines of text above a flame graph. A note's label is its class in flame.css. */
#pragma once

#include "output/summary.h"

/* The title and the summary; with a base, also how the total changed, and the base's summary. */
fact_list notes_of(const struct recording *rec, const struct recording *base);

/* Takes `text`, which must be printable. */
void notes_add(fact_list *notes, const char *class, char *text);

/* In pixels, as put_notes() writes them. */
size_t notes_height(const fact_list *notes);

void put_notes(FILE *out, const fact_list *notes);
