#include "output/change.h"

#include <math.h>

#include "output/profile.h"
#include "output/rates.h"
#include "output/words.h"

#define LEAST_SHARE 0.00005 /* what rounds to 0.01 points */
#define LEAST_NS 1000	    /* one trap takes about as long */
/* A diff tests hundreds of rows. Chance goes past this once in 370, and past 2 once in 20. */
#define DEVIATIONS 3

static double total_of(const struct recording *rec)
{
	return (double)profile_weight(rec, &(struct row){ .value = rows_total(&rec->rows) });
}

struct yardstick yardstick_for(const struct recording *rec, const struct recording *base)
{
	bool governed = is_governed(rec) || is_governed(base), samples = rec->unit == UNIT_SAMPLES;

	return (struct yardstick){
		.is_time = rec->command == COMMAND_CALLS,
		.is_sampled = samples || governed,
		.has_amounts = !governed,
		.scale = samples && rec->rate && base->rate ? (double)rec->rate / base->rate : 1,
		.base_total = total_of(base),
		.now_total = total_of(rec),
	};
}

/* A count of samples varies as a Poisson count does. */
double change_in_amount(const struct yardstick *stick, double before, double after)
{
	double change = after - before * stick->scale;

	if (!stick->has_amounts)
		return 0;
	if (stick->is_sampled)
		return fabs(change) > DEVIATIONS * sqrt((after + before) * stick->scale) ? change
											 : 0;
	return fabs(change) >= (stick->is_time ? LEAST_NS : 1) ? change : 0;
}

/* The test of two proportions. Timed weights count as one event for each trap's time. */
double change_in_share(const struct yardstick *stick, double before, double after)
{
	double change = share_of(after, stick->now_total) - share_of(before, stick->base_total);
	double pooled = share_of(before + after, stick->now_total + stick->base_total);
	double each = stick->is_time ? LEAST_NS : 1;
	double variance = pooled * (1 - pooled) *
			  (share_of(each, stick->now_total) + share_of(each, stick->base_total));

	if (stick->is_sampled && fabs(change) <= DEVIATIONS * sqrt(variance))
		return 0;
	return fabs(change) >= LEAST_SHARE ? change : 0;
}
