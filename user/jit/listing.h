/* Writes what `vmscope jitdump` shows, as text or as JSON rows. */
#pragma once

#include <stdio.h>

#include "base/json.h"
#include "jit/lines.h"
#include "jit/symbolizer.h"

struct code_total;

/* Zeroed but for the first two is a listing with no rows yet. */
struct listing {
	FILE *out;
	bool json;
	struct json document;
	struct jit_lines lines;
	struct code_total *totals;
};

/* The JSON document up to its rows. `counts` is by enum jit_kind. Without it, each row
 * is a document of one line. */
void listing_begin(struct listing *listing, const struct jit_reader *reader, const uint64_t *counts,
		   char *const *warnings, size_t warning_count);
void listing_end(struct listing *listing);

/* False if it is a line table that could be read only in part. */
bool listing_record(struct listing *listing, const struct jit_reader *reader,
		    const struct jit_record *record);

void listing_symbol(struct listing *listing, uint64_t address, const struct native_symbol *symbol);

/* Adds a LOAD to the totals by name, and writes those. */
void listing_count(struct listing *listing, const struct jit_record *load);
void listing_totals(struct listing *listing);

void listing_free(struct listing *listing);
