/* The true rate of events that were counted for only part of the time. The target runs slower while
 * its probes are live, so the rate that they see is too low. */
#pragma once

#include "model/recording.h"

/* Events a second, over the whole of a recording's time. */
struct true_rate {
	double least;
	double likely, most; /* 0 where the probes' cost cannot be taken out */
};

/* Whether it holds counts, not samples, and they are from part of its time. */
bool is_governed(const struct recording *rec);

/* Of a governed recording. */
struct true_rate true_rate_of(const struct recording *rec);

/* "about 1,200 a second (1,000 to 1,500)" or "at least 1,000 a second", to be freed. */
char *say_true_rate(struct true_rate rate);
