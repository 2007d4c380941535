#include "capture/governor.h"

#include <stdlib.h>

#include "base/clock.h"

/* A trap also costs the target its caches and branch history, which calibration misses. */
#define MARGIN 0.8
/* Credit to start with, so that one early burst of rare events does not end an exact count. */
#define ADVANCE_NS (4 * NS_PER_MS)
/* Unused credit is kept for this long: a burst may take the budget of so much time. */
#define MEMORY_NS NS_PER_SECOND
#define WINDOW_NS (2 * NS_PER_MS)
/* After a perf link is closed its trap stays this long, so those windows are longer and rarer. */
#define LINGER_NS (60 * NS_PER_MS)
#define LINGERING_WINDOW_NS (30 * NS_PER_MS)

void governor_start(struct governor *governor, double budget, bool lingering, uint64_t now,
		    uint64_t spent_ns)
{
	*governor = (struct governor){
		.budget = budget * MARGIN,
		.lingering = lingering,
		.open = true,
		.credit_ns = ADVANCE_NS,
		.now = now,
		.opened_at = now,
		.spent_ns = spent_ns,
		.spent_at_open = spent_ns,
	};
}

void governor_charge(struct governor *governor, uint64_t ns)
{
	governor->credit_ns -= (double)ns;
	governor->unseen_ns += ns;
}

static void close_window(struct governor *governor)
{
	double busy = (double)(governor->spent_ns - governor->spent_at_open) /
		      (double)(governor->now - governor->opened_at + 1);

	governor->open = false;
	governor->has_closed = true;
	if (governor->lingering)
		governor_charge(governor, (uint64_t)(LINGER_NS * (busy < 1 ? busy : 1)));
	/* A random length keeps the windows out of step with a periodic target. */
	governor->quantum_ns = (uint64_t)((governor->lingering ? LINGERING_WINDOW_NS : WINDOW_NS) *
					  (0.5 + drand48()));
}

void governor_step(struct governor *governor, uint64_t now, uint64_t spent_ns)
{
	double most = governor->has_closed ? 2.0 * (double)governor->quantum_ns
					   : ADVANCE_NS + governor->budget * MEMORY_NS;

	if (governor->open)
		governor->covered_ns += now - governor->now;
	governor->credit_ns += governor->budget * (double)(now - governor->now) -
			       (double)(spent_ns - governor->spent_ns);
	if (governor->credit_ns > most)
		governor->credit_ns = most;
	governor->now = now;
	governor->spent_ns = spent_ns;
	if (governor->budget <= 0)
		return;
	/* Closing just short of zero saves a string of ever smaller allowances. */
	if (governor->open && governor->credit_ns < 0.1 * NS_PER_MS) {
		close_window(governor);
	} else if (!governor->open && governor->credit_ns >= (double)governor->quantum_ns) {
		governor->open = true;
		governor->opened_at = now;
		governor->spent_at_open = spent_ns;
	}
}

uint64_t governor_allowance(const struct governor *governor)
{
	return governor->credit_ns > 0 ? (uint64_t)governor->credit_ns : 0;
}

uint64_t governor_next(const struct governor *governor)
{
	double missing = (double)governor->quantum_ns - governor->credit_ns;

	return governor->now + (missing > 0 ? (uint64_t)(missing / governor->budget) + 1 : 0);
}
