/* The governor against a simulated target, on a simulated clock. */
#include "base/clock.h"
#include "capture/governor.c" /* NOLINT(bugprone-suspicious-include): not in the units' archive */
#include "unit.h"

#define TICK_NS 50000
#define BUDGET 0.05

struct scenario {
	double busy;	    /* the share of its running time that live probes take */
	double usable;	    /* the share of time that it has a CPU */
	uint64_t linger_ns; /* of a closed link's trap */
	uint64_t quiet_ns;  /* before the first event */
};

struct outcome {
	struct governor governor;
	double overhead, worst; /* of its running time: in the end, and at any time after 10 s */
	unsigned windows;
};

static struct outcome simulate(struct scenario scenario)
{
	struct outcome outcome = { 0 };
	struct governor *governor = &outcome.governor;
	uint64_t seen = 0, lost = 0, gone_at = 0;

	governor_start(governor, BUDGET, scenario.linger_ns, 0, 0);
	governor->usable = scenario.usable;
	for (uint64_t now = TICK_NS; now < 60 * NS_PER_SECOND; now += TICK_NS) {
		uint64_t cost = now > scenario.quiet_ns
					? (uint64_t)(scenario.busy * scenario.usable * TICK_NS)
					: 0;
		bool was_open = governor->open;

		seen += was_open ? cost : 0;
		lost += was_open || now <= gone_at ? cost : 0;
		governor_step(governor, now, seen);
		if (was_open && !governor->open) {
			gone_at = now + scenario.linger_ns;
			outcome.windows++;
		}
		governor->draining &= now < gone_at;
		outcome.overhead = (double)lost / ((double)now * scenario.usable);
		if (now > 10 * NS_PER_SECOND)
			outcome.worst = fmax(outcome.worst, outcome.overhead);
	}
	return outcome;
}

START_TEST(events_within_the_budget_never_close_it)
{
	ck_assert(!simulate((struct scenario){ .busy = 0.03, .usable = 1 }).governor.has_closed);
}
END_TEST

START_TEST(any_load_stays_under_the_budget_and_uses_most_of_it)
{
	uint64_t seed = 3;

	for (int round = 0; round < 12; round++) {
		struct scenario scenario = {
			.busy = 0.1 + (double)(next_random(&seed) % 90) / 100,
			.usable = round % 3 ? 1 : 0.25,
			.linger_ns = round % 2 ? (50 + next_random(&seed) % 250) * NS_PER_MS : 0,
		};
		struct outcome outcome = simulate(scenario);

		ck_assert_double_le(outcome.worst, BUDGET);
		ck_assert_double_ge(outcome.overhead, BUDGET / 2);
		ck_assert_uint_gt(outcome.windows, 3);
	}
}
END_TEST

START_TEST(a_storm_after_a_long_calm_is_charged_at_its_own_rate)
{
	struct outcome outcome =
		simulate((struct scenario){ 1, 1, 200 * NS_PER_MS, 30 * NS_PER_SECOND });
	double charged = (double)(outcome.governor.spent_ns + outcome.governor.unseen_ns);

	ck_assert_double_le(outcome.overhead, BUDGET / 2);
	ck_assert_double_eq_tol(charged / (60.0 * NS_PER_SECOND), outcome.overhead, 0.001);
}
END_TEST

UNIT_MAIN(events_within_the_budget_never_close_it,
	  any_load_stays_under_the_budget_and_uses_most_of_it,
	  a_storm_after_a_long_calm_is_charged_at_its_own_rate)
