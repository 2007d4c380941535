#include "capture/window.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"

/* Each perf link takes tens of milliseconds to close, one after another, with its trap live. */
#define MANY_PERF_LINKS 16
#define TIMING_NS (100 * NS_PER_MS)
#define LEAST_USABLE 0.02
#define CHILD_CHECK_NS (200 * NS_PER_MS)

/* A VM stamps its batches with the CPU's counter; BPF stamps the others. */
static uint64_t event_time(const struct window *window)
{
	return window->plan->batched ? clock_ticks() : clock_ns();
}

static uint64_t spent(struct window *window)
{
	return probes_work(window->probes).spent_ns;
}

static int attach(struct window *window, link_list *links, pid_t pid, struct error *err)
{
	const struct plan *plan = window->plan;
	const struct site_run whole = { window->module, 0 };
	const struct site_run *runs = plan->runs.count ? plan->runs.items : &whole;
	size_t end = plan->sites.count;
	int code = 0;

	for (size_t i = plan->runs.count ?: 1; i-- && end && !code; end = runs[i].first)
		code = links_add_sites(links, window->probes, runs[i].module->binary,
				       plan->sites.items + runs[i].first, end - runs[i].first, pid,
				       err);
	return code;
}

static void allow(struct window *window)
{
	volatile struct shared *shared = probes_shared(window->probes);

	shared->allowance_ns = window->governor.budget > 0
				       ? shared->spent_ns + governor_allowance(&window->governor)
				       : UINT64_MAX;
}

/* Sites go live one by one. Counting starts after the last, or the first would be favoured. */
static int open_window(struct window *window, struct error *err)
{
	volatile struct shared *shared = probes_shared(window->probes);
	int code = attach(window, &window->sites, window->proc->anchor, err);

	/* Attaching goes by PID. If the process is still there, the PID cannot have been reused. */
	if (process_has_ended(window->proc)) {
		links_close(&window->sites);
		return 0;
	}
	if (code)
		return code;
	shared->opened_at = event_time(window);
	shared->closed_at = UINT64_MAX;
	shared->window = ++window->number;
	window->live = true;
	return 0;
}

static void close_window(struct window *window)
{
	probes_shared(window->probes)->window = 0;
	if (window->live && window->governor.draining)
		window->drained = links_close_watched(&window->sites);
	links_close(&window->sites);
	window->live = false;
}

/* Closes the descriptor from links_close_watched() if the links are gone, or if it is -1. */
static bool are_closed(int watch, int timeout_ms)
{
	if (watch < 0)
		return true;
	if (poll(&(struct pollfd){ watch, POLLIN, 0 }, 1, timeout_ms) <= 0 && !timeout_ms)
		return false;
	close(watch);
	return true;
}

/* The kernel takes down one perf link at a time. If those of the calibration were still waiting
 * their turn, the first window's traps would linger that much longer. */
static int calibrate(struct window *window, double budget, struct error *err)
{
	link_list links = { 0 };
	int code = links_calibrate(&links, window->probes, &window->cost, err);

	if (budget > 0 && !probes_kernel(window->probes)->uprobe_multi)
		are_closed(links_close_watched(&links), -1);
	links_close(&links);
	return code;
}

/* A target that gets a fifth of a CPU would lose five times the budget, if all time earned credit.
 * This applies only once the result is an estimate anyway. */
static void time_target(struct window *window, uint64_t now)
{
	struct cpu_times before = window->times;
	double elapsed = (double)(now - window->timed_at);

	if (!window->governor.has_closed || elapsed < TIMING_NS)
		return;
	window->times = process_cpu_times(window->proc);
	if (window->timed_at && window->times.running_ns >= before.running_ns &&
	    window->times.waiting_ns >= before.waiting_ns) {
		double running = (double)(window->times.running_ns - before.running_ns) / elapsed;
		double waiting = (double)(window->times.waiting_ns - before.waiting_ns) / elapsed;

		window->governor.usable = fmin(fmax(fmax(running, 1 - waiting), LEAST_USABLE), 1);
	}
	window->timed_at = now;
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
	if (budget > 0)
		return fail_hint(
			err, -ENOTSUP,
			"--exact accepts the cost; Linux 6.10 and later can hold the budget",
			"this needs %zu probes, and this kernel closes them too slowly to stay "
			"under an overhead budget",
			plan->sites.count);
	log_line("this kernel takes about %zu s to remove the %zu probes; the report comes first, "
		 "and the target stays slow until they are gone",
		 plan->sites.count / 16 + 1, plan->sites.count);
	return 0;
}

int window_start(struct window *window, double budget, unsigned rate, struct error *err)
{
	volatile struct shared *shared = probes_shared(window->probes);
	const struct plan *plan = window->plan;
	int code;

	if (plan->sampler || budget >= 1) /* the rate sets a sampler's cost; 100% is no limit */
		budget = 0;
	code = check_links(window, budget, err);
	if (!code && plan->sites.count)
		code = calibrate(window, budget, err);
	if (code)
		return code;
	shared->trap_ns = window->cost.trap_ns;
	shared->step_ns = window->cost.step_ns;
	window->spent_before = spent(window);
	if (plan->sampler)
		code = links_add_clocks(&window->clocks, window->probes, plan->sampler,
					window->proc, rate, err);
	code = code ?: open_window(window, err);
	governor_start(&window->governor, budget, !probes_kernel(window->probes)->uprobe_multi,
		       clock_ns(), window->spent_before);
	allow(window);
	return code;
}

uint64_t window_step(struct window *window)
{
	struct governor *governor = &window->governor;

	if (window->stopped)
		return UINT64_MAX;
	governor_step(governor, clock_ns(), spent(window));
	if (window->live && !governor->open) {
		close_window(window);
	} else if (!governor->open) {
		governor->draining = governor->draining && !are_closed(window->drained, 0);
		time_target(window, governor->now);
	} else if (!window->live) {
		if (open_window(window, &window->failure) || !window->live) {
			window_stop(window);
			return UINT64_MAX;
		}
	}
	if (!governor->open)
		return governor_next(governor);
	allow(window);
	return UINT64_MAX;
}

void window_pause(struct window *window)
{
	if (window->live && window->governor.has_closed) {
		governor_step(&window->governor, clock_ns(), spent(window));
		governor_close(&window->governor);
		close_window(window);
	}
}

/* The kernel does this whenever any link on the same sites is closed, so close one that is bound
 * to ourselves. Many perf links would take seconds; those go at the child's first hit of each. */
void window_free_children(struct window *window, uint64_t now)
{
	const struct plan *plan = window->plan;
	link_list sweep = { 0 };
	pid_list children = { 0 };
	uint64_t seen = 0;
	struct error ignored;

	if (!window->live || !plan->sites.count || closes_slowly(window) ||
	    now - window->children_checked_at < CHILD_CHECK_NS)
		return;
	process_children(window->proc, &children);
	window->children_checked_at = now;
	vec_each(child, &children)
		seen = seen * 31 + *child;
	if (seen && seen != window->children_seen) {
		attach(window, &sweep, getpid(), &ignored);
		links_close(&sweep);
	}
	window->children_seen = seen;
	vec_free(&children);
}

uint64_t window_mark_end(struct window *window)
{
	return probes_shared(window->probes)->closed_at = event_time(window);
}

void window_stop(struct window *window)
{
	if (!window->stopped) {
		window->governor.budget = 0;
		governor_step(&window->governor, clock_ns(), spent(window));
	}
	window->stopped = true;
	close_window(window);
	links_close(&window->clocks);
}

void window_collect(struct window *window, struct recording *rec)
{
	const struct governor *governor = &window->governor;
	uint64_t total;
	double covered;

	if (window->live)
		window_step(window);
	total = governor->spent_ns - window->spent_before + governor->unseen_ns;
	covered = (double)(governor->covered_ns - window->reported_covered_ns) / NS_PER_SECOND;
	if (governor->has_closed && covered < rec->covered_seconds)
		rec->covered_seconds = covered;
	if (rec->probe_seconds < 0)
		rec->probe_seconds = 0;
	rec->probe_seconds += (double)(total - window->reported_spent_ns) / NS_PER_SECOND;
	window->reported_covered_ns = governor->covered_ns;
	window->reported_spent_ns = total;
	if (governor->has_closed) {
		rec->exact = false;
		recording_warn(
			rec, "this is an estimate: the probes were live for only part of the "
			     "time, to stay under the overhead budget; --exact counts every event");
	}
	if (window->failure.message[0])
		recording_warn(rec, "tracing stopped early: %s", window->failure.message);
}

void window_free(struct window *window)
{
	if (window->governor.draining && !window->live && window->drained >= 0)
		close(window->drained);
	links_close(&window->sites);
	links_close(&window->clocks);
}
