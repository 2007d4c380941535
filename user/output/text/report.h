/* The one part of the text format that is asked for by itself. */
#pragma once

#include "output/format.h"

/* One of a recording's recent captures, with its whole stack. */
void write_capture(FILE *out, const struct recording *rec, const struct capture *capture);
