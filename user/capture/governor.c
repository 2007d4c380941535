#include "capture/governor.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"

/* A trap also costs the target its caches and branch history, which calibration misses. */
#define MARGIN 0.62
#define REOPENING_MARGIN 0.82 /* on top, once it has closed: a window starts with cold caches */
#define LINGERING_MARGIN 0.8  /* there, most of the cost is already charged by the clock */
/* Credit to start with, so that one early burst of rare events does not end an exact count. */
#define ADVANCE_NS (4 * NS_PER_MS)
/* Unused credit is kept for this long: a burst may take the budget of so much time. */
#define MEMORY_NS NS_PER_SECOND
/* Each attach and detach stalls the target for a moment too, so windows are not very short. */
#define WINDOW_NS (4 * NS_PER_MS)
/* Perf links are taken down one after another, each in some 60 ms, with the other traps still live.
 * Beside that cost a short window would save little, and see little. */
#define LINGERING_WINDOW_NS (20 * NS_PER_MS)
#define DRAIN_CHECK_NS (5 * NS_PER_MS)
/* Closing just short of zero saves a string of ever smaller allowances. */
#define LEAST_ALLOWANCE_NS (NS_PER_MS / 10.0)
#define LEAST_UNSTARVED 0.7 /* of `usable` */

static double advance_ns(bool lingering)
{
	return lingering ? LINGERING_WINDOW_NS : ADVANCE_NS;
}

void governor_start(struct governor *governor, double budget, bool lingering, uint64_t now,
		    uint64_t spent_ns)
{
	*governor = (struct governor){
		.budget = budget * (lingering ? LINGERING_MARGIN : MARGIN),
		.usable = 1,
		.lingering = lingering,
		.open = true,
		.credit_ns = advance_ns(lingering),
		.now = now,
		.spent_ns = spent_ns,
	};
	governor_went_live(governor, now, spent_ns);
}

void governor_went_live(struct governor *governor, uint64_t now, uint64_t spent_ns)
{
	governor->live_since = now;
	governor->spent_before = spent_ns;
}

/* A target that waits for a CPU may have spent in probes all the time that it got. */
static void note_load(struct governor *governor)
{
	double load = governor->usable < LEAST_UNSTARVED
			      ? 1
			      : (double)(governor->spent_ns - governor->spent_before) /
					(double)(governor->now - governor->live_since + 1);

	if (!governor->lingering)
		loads_add(&governor->loads, (struct loads){ 1, load, load * load });
}

static void governor_close(struct governor *governor)
{
	note_load(governor);
	if (!governor->has_closed && !governor->lingering)
		governor->budget *= REOPENING_MARGIN;
	governor->open = false;
	governor->has_closed = true;
	governor->draining = governor->lingering;
	governor->reserve_ns = 0;
	/* A random length keeps the windows out of step with a periodic target. */
	governor->quantum_ns = (uint64_t)((governor->lingering ? LINGERING_WINDOW_NS : WINDOW_NS) *
					  (0.5 + drand48()));
}

static double spare_ns(const struct governor *governor)
{
	return governor->credit_ns - governor->reserve_ns;
}

/* Brings the accounts up to date. Lingering traps are taken to go on as the window ended. */
static void settle(struct governor *governor, uint64_t elapsed_ns, uint64_t seen_ns)
{
	double elapsed = (double)elapsed_ns, seen = (double)seen_ns;
	double unseen = governor->draining ? fmax(governor->busy * elapsed - seen, 0) : 0;
	double most = governor->has_closed
			      ? governor->reserve_ns + 2.0 * (double)governor->quantum_ns
			      : advance_ns(governor->lingering) + governor->budget * MEMORY_NS;

	if (governor->open) {
		double weight = fmin(elapsed / WINDOW_NS, 1);

		governor->covered_ns += elapsed_ns;
		governor->busy += weight * (seen / (elapsed + 1) - governor->busy);
	}
	governor->unseen_ns += (uint64_t)unseen;
	governor->reserve_ns += unseen;
	governor->credit_ns += governor->budget * governor->usable * elapsed - seen - unseen;
	governor->credit_ns = fmin(governor->credit_ns, most);
}

void governor_step(struct governor *governor, uint64_t now, uint64_t spent_ns)
{
	settle(governor, now - governor->now, spent_ns - governor->spent_ns);
	governor->now = now;
	governor->spent_ns = spent_ns;
	if (governor->budget <= 0)
		return;
	if (governor->open && spare_ns(governor) < LEAST_ALLOWANCE_NS)
		governor_close(governor);
	else if (!governor->draining && spare_ns(governor) >= (double)governor->quantum_ns)
		governor->open = true;
}

uint64_t governor_allowance(const struct governor *governor)
{
	return (uint64_t)fmax(spare_ns(governor), 0);
}

uint64_t governor_next(const struct governor *governor)
{
	double missing = fmax((double)governor->quantum_ns - spare_ns(governor), 0);

	if (governor->draining)
		return governor->now + DRAIN_CHECK_NS;
	return governor->now + (uint64_t)(missing / (governor->budget * governor->usable)) + 1;
}
