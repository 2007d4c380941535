/* The page's view of the source: page.js shows the listing of the frame or row that is clicked. */
#pragma once

#include "output/format.h"

void put_listings(FILE *out, const struct recording *rec);
