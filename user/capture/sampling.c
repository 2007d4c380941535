#include "capture/sampling.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "probe/calibrate.h"

/* Ticks run in an interrupt, and those of several tracers add up. So there is always a budget. */
#define MOST_BUDGET 0.25
#define MARGIN 0.8     /* a tick also costs the target its caches */
#define TICKS_PART 0.6 /* of the budget, for what cannot be skipped */
#define PRELUDE_NS 300 /* BPF's part of a tick that takes no sample */
#define LEAST_PERIOD_NS 50000
#define HASTY_PERIOD_NS 250000
#define HASTY_NS (30 * NS_PER_SECOND)
#define OFFERED_PERIOD_NS (10 * NS_PER_MS)
#define ADVANCE_NS (100 * NS_PER_MS) /* it starts with the credit of so much time */
#define MEMORY_NS NS_PER_SECOND	     /* and keeps that of so much */
/* The scheduler brings a running thread's CPU time up to date only at its own tick, and it may
 * leave out time in interrupts. So far the two clocks can disagree with no tick missed. */
#define STALE_NS (10 * NS_PER_MS)
#define DRIFT 0.03

static volatile struct pace *pace_of(const struct sampling *sampling)
{
	return &probes_process(sampling->probes, MAX(sampling->slot, 0))->pace;
}

/* A VM with the SDK offers its own samples, which the governor holds to the budget. There the
 * clocks only count the time of other threads. */
static bool samples_at_ticks(const struct sampling *sampling)
{
	return !sampling->plan->sites.count;
}

/* To one digit, so that runs on one machine mostly agree. Past 50 it is one less, to stay out of
 * step with the target's timers. */
static unsigned round_rate_down(double most)
{
	double decade = pow(10, floor(log10(fmax(most, 1))));
	unsigned rate = (unsigned)(decade * fmax(floor(most / decade), 1));

	return rate > 50 ? rate - 1 : rate;
}

static void choose_periods(struct sampling *sampling)
{
	double most = sampling->budget * TICKS_PART * NS_PER_SECOND /
		      (pace_of(sampling)->tick_ns + PRELUDE_NS);
	long throttle = kernel_number("/proc/sys/kernel/perf_event_max_sample_rate");

	most = fmin(most, (double)NS_PER_SECOND / LEAST_PERIOD_NS);
	if (throttle > 0)
		most = fmin(most, (double)throttle);
	sampling->rate = sampling->asked_rate;
	if (samples_at_ticks(sampling) && sampling->rate > most)
		sampling->rate = round_rate_down(most);
	sampling->fastest_ns =
		(uint64_t)fmax(NS_PER_SECOND / most,
			       samples_at_ticks(sampling) ? HASTY_PERIOD_NS : OFFERED_PERIOD_NS);
	sampling->period_ns =
		samples_at_ticks(sampling) ? NS_PER_SECOND / sampling->rate : sampling->fastest_ns;
}

static int set_clocks(struct sampling *sampling, uint64_t period_ns, struct error *err)
{
	volatile struct pace *pace = pace_of(sampling);
	double ticks = (double)(pace->tick_ns + PRELUDE_NS) / (double)period_ns;
	double share =
		fmax(sampling->budget * MARGIN - ticks, sampling->budget * (MARGIN - TICKS_PART));
	clock_list fresh = { 0 };
	int code;

	if (sampling->slot >= 0)
		period_ns = roundup(period_ns, PERIOD_STEP_NS) + 2ULL * sampling->slot;
	code = clocks_open(&fresh, probes_program(sampling->probes, sampling->plan->sampler),
			   sampling->proc, period_ns, err);
	if (code) {
		clocks_close(&fresh);
		return code;
	}
	if (!pace->round)
		pace->debt_ns = -(int64_t)(share * ADVANCE_NS);
	pace->least_debt_ns = -(int64_t)(share * MEMORY_NS);
	pace->share = (uint64_t)ldexp(share, SHARE_BITS);
	pace->round++;
	pace->period_ns = period_ns;
	clocks_close(&sampling->clocks);
	sampling->clocks = fresh;
	return 0;
}

/* A process that is exiting uses CPU time after its clocks have gone. */
static void read_ticked(struct sampling *sampling)
{
	struct timespec used;

	if (sampling->clocks.count && !clock_gettime(sampling->cpu_clock, &used) &&
	    process_has_memory(sampling->proc))
		sampling->latest = (struct ticked){ used.tv_sec * NS_PER_SECOND + used.tv_nsec,
						    pace_of(sampling)->ticked_ns };
}

int sampling_start(struct sampling *sampling, double budget, struct error *err)
{
	volatile struct pace *pace = pace_of(sampling);
	int code = clocks_check(err), tick_ns = code ? 0 : calibrate_tick();

	if (code || tick_ns < 0)
		return code ?: clocks_explain(tick_ns, sampling->proc->pid, err);
	pace->tick_ns = tick_ns;
	sampling->budget = budget > 0 ? fmin(budget, MOST_BUDGET) : MOST_BUDGET;
	choose_periods(sampling);
	pace->sample_ns = NS_PER_SECOND / sampling->rate;
	clock_getcpuclockid(sampling->proc->pid, &sampling->cpu_clock);
	code = set_clocks(sampling, sampling->period_ns, err);
	read_ticked(sampling);
	sampling->judged = sampling->reported = sampling->latest;
	return code;
}

static double used_since(const struct sampling *sampling, struct ticked since)
{
	return (double)(int64_t)(sampling->latest.used_ns - since.used_ns);
}

static double missed_since(const struct sampling *sampling, struct ticked since)
{
	return used_since(sampling, since) - (double)(sampling->latest.ticked_ns - since.ticked_ns);
}

/* A new thread's clock starts a whole period from its first tick, so one that ends sooner is never
 * seen. That shows as more time without a tick than the living threads can have run since theirs.
 */
static bool misses_threads(struct sampling *sampling)
{
	double missed = missed_since(sampling, sampling->judged) - STALE_NS;
	double used = used_since(sampling, sampling->judged), period = (double)sampling->period_ns;

	if (missed > period &&
	    missed > period * (double)process_status_number(sampling->proc, "Threads"))
		return missed > DRIFT * used;
	if (DRIFT * used > STALE_NS + period)
		sampling->judged = sampling->latest;
	return false;
}

bool sampling_look(struct sampling *sampling, uint64_t now)
{
	if (!sampling->clocks.count || !samples_at_ticks(sampling))
		return false;
	read_ticked(sampling);
	if (sampling->hasty_until && now > sampling->hasty_until) {
		set_clocks(sampling, sampling->period_ns, &sampling->failure);
		sampling->hasty_until = 0;
		sampling->judged = sampling->latest;
	} else if (!sampling->hasty_until && 2 * sampling->fastest_ns < sampling->period_ns &&
		   misses_threads(sampling)) {
		set_clocks(sampling, sampling->fastest_ns, &sampling->failure);
		sampling->hasty_until = now + HASTY_NS;
	}
	return true;
}

uint64_t sampling_spent_ns(const struct sampling *sampling)
{
	return pace_of(sampling)->spent_ns;
}

static void count_missed(struct sampling *sampling, struct recording *rec)
{
	double missed = missed_since(sampling, sampling->reported),
	       used = used_since(sampling, sampling->reported);

	sampling->reported = sampling->latest;
	if (missed <= STALE_NS + (double)sampling->period_ns + DRIFT * used)
		return;
	recording_lose(rec, "tick_missed", (uint64_t)(missed * sampling->rate / NS_PER_SECOND));
	rec->covered_seconds *= 1 - missed / used;
	recording_warn(rec, "some CPU time got no tick: threads ended before their next one, or "
			    "the kernel held ticks back");
}

void sampling_collect(struct sampling *sampling, struct recording *rec)
{
	rec->rate = sampling->rate;
	if (sampling->rate != sampling->asked_rate)
		recording_warn(rec,
			       "--rate %u was lowered to %u Hz: on this machine more ticks do not "
			       "fit in %g%% of the target's time",
			       sampling->asked_rate, sampling->rate, 100 * sampling->budget);
	if (sampling->failure.message[0])
		recording_warn(rec, "the clocks kept their pace: %s", sampling->failure.message);
	read_ticked(sampling);
	if (samples_at_ticks(sampling))
		count_missed(sampling, rec);
}

void sampling_stop(struct sampling *sampling)
{
	read_ticked(sampling);
	if (sampling->clocks.count) /* they tick on while they are being closed */
		pace_of(sampling)->period_ns = 0;
	clocks_close(&sampling->clocks);
}
