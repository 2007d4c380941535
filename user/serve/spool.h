/* A running total of recordings, with names of its own: it outlives the sessions that feed it. */
#pragma once

#include "model/recording.h"

/* It stays where it was made. */
struct spool {
	struct symbols symbols;
	struct recording total;
};

struct spool *spool_new(enum command command);
void spool_add(struct spool *spool, const struct recording *rec);

/* About how much memory it takes. */
size_t spool_bytes(const struct spool *spool);

void spool_free(struct spool *spool);
