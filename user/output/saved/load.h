/* Reads saved recordings, and merges them. */
#pragma once

#include "base/error.h"
#include "model/recording.h"

/* Reads `count` files, at least one, into `rec`, which is to be freed even after a failure. */
int recordings_load(struct recording *rec, struct symbols *symbols, char *const *paths,
		    size_t count, struct error *err);

/* Fails unless the two hold the same kind of count. `verb` is "merge" or "compare". */
int recordings_match(const struct recording *rec, const char *path, const struct recording *other,
		     const char *other_path, const char *verb, struct error *err);
