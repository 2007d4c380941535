#include "capture/duty.h"

#include <math.h>
#include <unistd.h>

#include "base/clock.h"

#define TIMING_NS (100 * NS_PER_MS)
#define LEAST_USABLE 0.02
#define CHECK_NS (200 * NS_PER_MS)
#define TRACER_AWAY_NS NS_PER_SECOND

static bool lingers(const struct duty *duty)
{
	return !probes_kernel(duty->job.probes)->uprobe_multi;
}

static void allow(struct duty *duty)
{
	volatile struct shared *shared = probes_shared(duty->job.probes);

	shared->allowance_ns = duty->governor.budget > 0
				       ? shared->spent_ns + governor_allowance(&duty->governor)
				       : UINT64_MAX;
}

static bool is_anchored(const struct duty *duty)
{
	return !process_has_ended(duty->job.proc) &&
	       vitals_has_thread(duty->job.proc->leader, duty->anchor);
}

/* Sites go live one by one. Counting starts after the last, or the first would be favoured. */
static void open_window(struct duty *duty)
{
	volatile struct shared *shared = probes_shared(duty->job.probes);
	int code = is_anchored(duty) ? links_open(duty->job.sites, duty->anchor) : 0;

	/* Attaching goes by id. If the thread is still there, its id cannot have been reused. */
	if (!is_anchored(duty))
		links_close(duty->job.sites);
	else
		duty->account.failure = code;
	if (!links_are_open(duty->job.sites)) {
		duty->finishing = true;
		return;
	}
	shared->opened_at = duty->job.event_time();
	shared->closed_at = UINT64_MAX;
	shared->window = duty->account.window = ++duty->windows;
}

void duty_close(struct duty *duty)
{
	probes_shared(duty->job.probes)->window = 0;
	links_close(duty->job.sites);
}

void duty_begin(struct duty *duty)
{
	volatile struct shared *shared = probes_shared(duty->job.probes);
	struct keeper_account *account = &duty->account;

	duty->anchor = duty->job.proc->anchor;
	account->failure = calibrate_traps(duty->job.calibration, &account->cost);
	duty->finishing = account->failure;
	if (account->failure)
		return;
	/* The kernel takes down one perf link at a time. If those of the calibration were still
	 * waiting their turn, the first window's traps would linger that much longer. */
	links_are_gone(duty->job.calibration, duty->job.budget > 0 && lingers(duty));
	shared->trap_ns = account->cost.trap_ns;
	shared->step_ns = account->cost.step_ns;
	account->calibration_ns = probes_spent_ns(duty->job.probes);
	open_window(duty);
	governor_start(&duty->governor, duty->job.budget, lingers(duty), clock_ns(),
		       account->calibration_ns);
	allow(duty);
}

/* A target that gets a fifth of a CPU would lose five times the budget, if all time earned credit.
 * This applies only once the result is an estimate anyway. */
static void time_target(struct duty *duty, uint64_t now)
{
	struct cpu_times before = duty->times;
	double elapsed = (double)(now - duty->timed_at);

	if (elapsed < TIMING_NS)
		return;
	duty->times = vitals_cpu_times(duty->job.proc->leader);
	if (duty->timed_at && duty->times.running_ns >= before.running_ns &&
	    duty->times.waiting_ns >= before.waiting_ns) {
		double running = (double)(duty->times.running_ns - before.running_ns) / elapsed;
		double waiting = (double)(duty->times.waiting_ns - before.waiting_ns) / elapsed;

		duty->governor.usable = fmin(fmax(fmax(running, 1 - waiting), LEAST_USABLE), 1);
	}
	duty->timed_at = now;
}

/* A forked child inherits the traps and the raised semaphores, and BPF does not see its hits. The
 * kernel rids it of them whenever any link on the same sites is closed, so close one that is bound
 * to ourselves. A tracer that follows children governs them itself, unless it is away. */
static void free_children(struct duty *duty, uint64_t now)
{
	uint64_t children;

	if (!duty->job.sweep || now - duty->children_checked_at < CHECK_NS ||
	    (duty->job.follows_children && now < duty->tracer_seen_at + TRACER_AWAY_NS))
		return;
	duty->children_checked_at = now;
	children = vitals_children_hash(duty->job.proc->leader);
	if (links_are_gone(duty->job.sweep, false) || !children) {
		if (children && children != duty->children_seen &&
		    !links_open(duty->job.sweep, getpid()))
			links_close(duty->job.sweep);
		duty->children_seen = children;
	}
}

static void govern(struct duty *duty)
{
	struct governor *governor = &duty->governor;
	bool live = duty->account.window;

	governor_step(governor, clock_ns(), probes_spent_ns(duty->job.probes));
	if (live && !governor->open) {
		duty_close(duty);
		duty->account.window = 0;
	} else if (!governor->open) {
		governor->draining &= !links_are_gone(duty->job.sites, false);
		time_target(duty, governor->now);
	} else if (!live) {
		open_window(duty);
		governor_went_live(governor, clock_ns(), probes_spent_ns(duty->job.probes));
	}
	duty->account.covered_ns = governor->covered_ns;
	duty->account.loads = governor->loads;
	duty->account.unseen_ns = governor->unseen_ns;
	duty->account.has_closed = governor->has_closed;
}

uint64_t duty_step(struct duty *duty)
{
	if (duty->account.window || !duty->finishing)
		govern(duty);
	links_are_gone(duty->job.calibration, false);
	if (!duty->account.window)
		return duty->finishing ? NS_PER_SECOND
				       : governor_next(&duty->governor) - duty->governor.now;
	allow(duty);
	free_children(duty, duty->governor.now);
	return CHECK_NS;
}

void duty_end(struct duty *duty)
{
	links_close(duty->job.sites);
	links_are_gone(duty->job.sites, true);
	links_are_gone(duty->job.calibration, true);
	if (duty->job.sweep)
		links_are_gone(duty->job.sweep, true);
}
