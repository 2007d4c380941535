#include "base/clock.h"

struct clock_pair clock_pair_now(void)
{
	uint64_t tightest = UINT64_MAX;
	struct clock_pair pair = { 0 };

	/* An interrupt between the reads would skew the pair, so keep the best of a few. */
	for (int i = 0; i < 4; i++) {
		uint64_t before = clock_ticks(), ns = clock_ns(), span = clock_ticks() - before;

		if (span < tightest) {
			tightest = span;
			pair = (struct clock_pair){ ns, before + span / 2 };
		}
	}
	return pair;
}

double clock_ns_per_tick(struct clock_pair since)
{
	struct clock_pair now;

	do
		now = clock_pair_now();
	while (now.ns - since.ns < 2 * NS_PER_MS);
	return (double)(now.ns - since.ns) / (double)(now.ticks - since.ticks);
}

uint64_t clock_unix_ns(uint64_t ns)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec - (clock_ns() - ns);
}

uint64_t clock_thread_ns(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * NS_PER_SECOND + used.tv_nsec;
}
