#include "capture/window.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"

/* Each perf link takes tens of milliseconds to close, one after another, with its trap live. */
#define MANY_PERF_LINKS 16
#define MOST_GOVERNED_PERF_LINKS 64 /* enough for the calls of each VM, and not for its opcodes */

/* A VM stamps its batches with the CPU's counter; BPF stamps the others. */
static uint64_t (*event_clock(const struct window *window))(void)
{
	return window->plan->batched ? clock_ticks : clock_ns;
}

static int add_sites(const struct window *window, struct links *links, struct error *err)
{
	const struct plan *plan = window->plan;
	const struct site_run whole = { window->module, 0 };
	const struct site_run *runs = plan->runs.count ? plan->runs.items : &whole;
	size_t end = plan->sites.count;
	int code = 0;

	for (size_t i = plan->runs.count ?: 1; i-- && end && !code; end = runs[i].first)
		code = links_add(links, runs[i].module->binary, plan->sites.items + runs[i].first,
				 end - runs[i].first, err);
	return code;
}

static bool closes_slowly(const struct window *window)
{
	return !probes_kernel(window->probes)->uprobe_multi &&
	       window->plan->sites.count > MANY_PERF_LINKS;
}

static int check_links(const struct window *window, double budget, struct error *err)
{
	const struct plan *plan = window->plan;

	if (!closes_slowly(window))
		return 0;
	if (budget > 0 && plan->sites.count > MOST_GOVERNED_PERF_LINKS)
		return fail_hint(
			err, -ENOTSUP,
			"--exact accepts the cost; Linux 6.10 and later can hold the budget",
			"this needs %zu probes, and this kernel closes them too slowly to stay "
			"under an overhead budget",
			plan->sites.count);
	log_line("this kernel takes about %zu s to remove the %zu probes%s, and the target stays "
		 "slow until they are gone",
		 plan->sites.count / 16 + 1, plan->sites.count,
		 budget > 0 ? "; the budget holds only over a longer time"
			    : "; the report comes first");
	return 0;
}

/* A sweep of many perf links would take seconds; those go at a child's first hit of each. */
static int start_keeper(struct window *window, double budget, struct error *err)
{
	struct keeper_job job = { .probes = window->probes,
				  .proc = window->proc,
				  .sites = links_new(window->probes),
				  .calibration = links_new(window->probes),
				  .sweep = closes_slowly(window) ? NULL : links_new(window->probes),
				  .budget = budget,
				  .follows_children = window->follows_children,
				  .event_time = event_clock(window) };
	struct binary *self = calibrate_add_sites(job.calibration, err);

	if (self && !add_sites(window, job.sites, err) &&
	    !(job.sweep && add_sites(window, job.sweep, err)))
		window->keeper = keeper_start(&job, err);
	else
		keeper_job_free(&job);
	binary_close(self);
	return window->keeper ? 0 : -EINVAL;
}

static void ask(struct window *window, enum keeper_order order)
{
	if (window->keeper)
		window->account = *keeper_ask(window->keeper, order);
}

int window_start(struct window *window, double budget, unsigned rate, struct error *err)
{
	volatile struct shared *shared = probes_shared(window->probes);
	const struct plan *plan = window->plan;
	int code = 0;

	if (budget >= 1) /* 100% is no limit */
		budget = 0;
	shared->allowance_ns = UINT64_MAX;
	if (plan->sites.count)
		code = check_links(window, budget, err) ?: start_keeper(window, budget, err);
	else
		shared->window = 1;
	ask(window, KEEPER_REPORT);
	window->sampling = (struct sampling){ plan, window->probes, window->slot, window->proc,
					      .asked_rate = rate };
	return code || !plan->sampler ? code : sampling_start(&window->sampling, budget, err);
}

void window_reassure(struct window *window, uint64_t now)
{
	if (window->keeper)
		keeper_reassure(window->keeper, now);
}

uint64_t window_mark_end(struct window *window)
{
	ask(window, KEEPER_FINISH);
	return probes_shared(window->probes)->closed_at = event_clock(window)();
}

void window_stop(struct window *window)
{
	ask(window, KEEPER_STOP);
	if (window->slot < 0)
		probes_shared(window->probes)->window = 0;
	sampling_stop(&window->sampling);
	probes_await_hits(window->probes);
}

static void collect_times(struct window *window, struct recording *rec)
{
	const struct keeper_account *account = &window->account;
	uint64_t spent = window->slot >= 0 ? sampling_spent_ns(&window->sampling)
					   : probes_spent_ns(window->probes) -
						     account->calibration_ns + account->unseen_ns;
	double covered =
		(double)(account->covered_ns - window->reported_covered_ns) / NS_PER_SECOND;

	if ((account->has_closed || account->failure) && covered < rec->covered_seconds)
		rec->covered_seconds = covered;
	if (rec->probe_seconds < 0)
		rec->probe_seconds = 0;
	rec->probe_seconds += (double)(spent - window->reported_spent_ns) / NS_PER_SECOND;
	loads_add(&rec->loads,
		  (struct loads){ account->loads.windows - window->reported_loads.windows,
				  account->loads.sum - window->reported_loads.sum,
				  account->loads.squares - window->reported_loads.squares });
	window->reported_loads = account->loads;
	window->reported_covered_ns = account->covered_ns;
	window->reported_spent_ns = spent;
}

void window_collect(struct window *window, struct recording *rec)
{
	const struct keeper_account *account = &window->account;

	ask(window, KEEPER_REPORT);
	collect_times(window, rec);
	if (window->plan->sampler)
		sampling_collect(&window->sampling, rec);
	rec->exact &= !account->has_closed && !account->failure;
	if (account->has_closed)
		recording_warn(rec, GOVERNED_WARNING);
	if (account->failure == -EINTR)
		recording_warn(rec, "tracing stopped early: vms-keeper, the process that holds the "
				    "budget, was killed");
	else if (account->failure)
		recording_warn(rec,
			       "tracing stopped early: cannot attach probes to PID %d again: %s",
			       window->proc->pid, strerror(-account->failure));
}

void window_free(struct window *window)
{
	keeper_free(window->keeper);
	sampling_stop(&window->sampling);
}
