/* The one part of the text format that is asked for by itself. */
#pragma once

#include "output/format.h"

/* One of a recording's recent events, with its whole stack. */
void write_kept_event(FILE *out, const struct recording *rec, const struct kept_event *event);

void put_summary(FILE *out, const struct recording *rec, const struct render_options *options);
