#include "output/rates.h"

#include <math.h>

#include "output/words.h"

/* What a hit takes from the target, over what it is charged. It is none if a clock or its clients
 * set the target's pace, and more than the charge where the trap spoils its caches. */
#define LIKELY_COST 1.2
#define MOST_COST 2.0
#define LEAST_OWN_SHARE 0.1 /* of a window; with less, the cost's error outweighs the rest */
#define LEAST_WINDOWS 8	    /* to tell how much they vary */
#define DEVIATIONS 2

bool is_governed(const struct recording *rec)
{
	return !rec->exact && rec->unit != UNIT_SAMPLES && rec->covered_seconds > 0 &&
	       rec->covered_seconds < rec->seconds;
}

/* If the time between the windows was like a window with this load, less the probes' cost. */
static double rate_at(const struct recording *rec, double events, double load, double cost)
{
	double between = events / rec->probe_seconds * load / (1 - cost * load);

	return (events + between * (rec->seconds - rec->covered_seconds)) / rec->seconds;
}

struct true_rate true_rate_of(const struct recording *rec)
{
	double events = (double)rows_total(&rec->rows).count, windows = (double)rec->loads.windows;
	struct true_rate seen = { .least = share_of(events, rec->covered_seconds) };
	double mean, spread;

	if (windows < LEAST_WINDOWS || rec->probe_seconds <= 0 || rec->processes.count > 1 ||
	    recording_lost(rec))
		return seen;
	mean = rec->loads.sum / windows;
	/* Of one window, not of the mean: windows close in bursts, so are no fair sample of time.
	 */
	spread = DEVIATIONS * sqrt(fmax(rec->loads.squares / windows - mean * mean, 0));
	if (MOST_COST * (mean + spread) > 1 - LEAST_OWN_SHARE)
		return seen;
	return (struct true_rate){ rate_at(rec, events, fmax(mean - spread, 0), 0),
				   rate_at(rec, events, mean, LIKELY_COST),
				   rate_at(rec, events, mean + spread, MOST_COST) };
}

/* To two digits. */
static struct words say_rounded(double rate, double (*rounding)(double))
{
	double step = rate < 100 ? 1 : pow(10, floor(log10(rate)) - 1);

	return say_count((uint64_t)fmin(rounding(rate / step) * step, 1e19));
}

char *say_true_rate(struct true_rate rate)
{
	if (!rate.most)
		return xasprintf("at least %s a second", say_rounded(rate.least, floor).text);
	return xasprintf("about %s a second (%s to %s)", say_rounded(rate.likely, round).text,
			 say_rounded(rate.least, floor).text, say_rounded(rate.most, ceil).text);
}
