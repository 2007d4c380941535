/* A recording as one track for each thread, for the viewers that show threads side by side. */
#pragma once

#include "model/recording.h"

struct track {
	struct row_key owner; /* only its process and its thread */
	struct recording rec; /* owns nothing but its rows, which name neither of those */
	bool is_borrowed;     /* its rows are the whole recording's own */
};

typedef VEC(struct track) track_list;

/* By process and thread. There is at least one; without --threads that has all, and no owner. */
track_list tracks_split(const struct recording *rec);
void tracks_free(track_list *tracks);
