/* How much a weight changed between two recordings, if by more than chance would explain. */
#pragma once

#include "model/recording.h"

struct yardstick {
	bool is_time;	 /* the weights are nanoseconds */
	bool is_sampled; /* they vary by chance */
	/* Not under the governor, where the budget decides how many events are seen. */
	bool has_amounts;
	double scale; /* of the base's samples, to the same time for each */
	double base_total, now_total;
};

/* For weights as profile_weight() gives them. */
struct yardstick yardstick_for(const struct recording *rec, const struct recording *base);

/* Both take weights as recorded, and give 0 for what is within sampling error. */
double change_in_amount(const struct yardstick *stick, double before, double after);
double change_in_share(const struct yardstick *stick, double before, double after);
