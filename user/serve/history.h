/* The flight recorder's memory: the last minutes of one command, in slices of time. */
#pragma once

#include "serve/spool.h"

/* A dump reaches back at most one slice further than it was asked to. */
#define HISTORY_SLICES 20

struct slice {
	struct spool *spool;
	uint64_t began_at, ended_at;
};

/* The caller sets the first two fields, and zeroes the rest. */
struct history {
	uint64_t keep_ns;
	size_t most_bytes;
	VEC(struct slice) slices; /* oldest first */
	uint64_t cut_at;	  /* when a slice last had to go early, for want of memory */
};

/* `rec` ends now. */
void history_add(struct history *history, const struct recording *rec, uint64_t now);

/* All that it has, to be freed; NULL if no VM ran in that time. */
struct spool *history_sum(const struct history *history, uint64_t now);

void history_free(struct history *history);
