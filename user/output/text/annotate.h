/* `annotate` for a terminal. */
#pragma once

#include "output/format.h"
#include "output/listing.h"

void write_listings(FILE *out, const struct recording *rec, const struct listings *listings,
		    const struct render_options *options);
