/* Reads files of saved recordings into one. */
#pragma once

#include "base/error.h"
#include "model/recording.h"

/* Reads `count` files, at least one, into `rec`, which is to be freed even after a failure. Returns
 * how many recordings they held, since a file may be a series, or a negative errno. */
long recordings_load(struct recording *rec, struct symbols *symbols, char *const *paths,
		     size_t count, struct error *err);
