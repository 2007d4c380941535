#include "probe/clocks.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "probe/closer.h"
#include "probe/release.h"

#define SLOW_CLOSE_NS (2 * NS_PER_MS)
#define SLOW_CLOSES 4
#define MAX_CLOSERS 12

int clocks_check(struct error *err)
{
	struct utsname name;

	uname(&name);
	if (!release_deadlocks_samplers(&name))
		return 0;
	return fail_hint(
		err, -ENOTSUP,
		"boot Linux 6.1.36, 6.3.10 or later; commands that do not sample work on this one",
		"Linux %s can deadlock when a sampler reads a process's memory", name.release);
}

/* The program is set on the event itself. A BPF link would take it off again as it closes, and the
 * kernel lets that race with a new thread inheriting it. */
static int open_clock(pid_t tid, int program, uint64_t period_ns)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = period_ns,
		.inherit = 1,
		.inherit_thread = 1,
	};
	int clock = kernel_open_event(&attr, tid), code;

	if (clock < 0 || !ioctl(clock, PERF_EVENT_IOC_SET_BPF, program))
		return clock;
	code = -errno;
	close(clock);
	return code;
}

static int compare_tids(const void *one, const void *other)
{
	return *(const pid_t *)one - *(const pid_t *)other;
}

int clocks_open(clock_list *clocks, int program, const struct process *proc, uint64_t period_ns,
		struct error *err)
{
	pid_list tids = { 0 };
	int code = 0;

	/* A second pass finds threads that were started by one that had no clock yet. */
	for (int pass = 0; pass < 2 && !code; pass++) {
		size_t known = tids.count;

		if (known)
			qsort(tids.items, known, sizeof(pid_t), compare_tids);
		errno = 0;
		process_threads(proc, &tids);
		if (tids.count == known && error_is_shortage(errno))
			code = -errno;
		for (size_t i = known; i < tids.count && !code; i++) {
			int clock;

			if (bsearch(&tids.items[i], tids.items, known, sizeof(pid_t), compare_tids))
				continue;
			clock = open_clock(tids.items[i], program, period_ns + pass);
			if (clock >= 0)
				vec_push(clocks, clock);
			else if (clock != -ESRCH)
				code = clock;
		}
	}
	vec_free(&tids);
	return code ? clocks_explain(code, proc->pid, err) : 0;
}

/* A real-time kernel takes some 16 ms to close each. Where that shows, children share the wait, and
 * nobody waits for them: a clock has left nothing in the target. */
void clocks_close(clock_list *clocks)
{
	static struct closer *closers;
	static unsigned slow_closes; /* in a row */
	size_t closed = 0;

	for (; closed < clocks->count && slow_closes < SLOW_CLOSES; closed++) {
		uint64_t began = clock_ns();

		close(clocks->items[closed]);
		slow_closes = clock_ns() - began > SLOW_CLOSE_NS ? slow_closes + 1 : 0;
	}
	closers_start(&closers, clocks->items + closed, clocks->count - closed, MAX_CLOSERS);
	closers_reap(&closers, false);
	vec_free(clocks);
}

int clocks_explain(int code, pid_t pid, struct error *err)
{
	error_set_system(err, code, "cannot attach a CPU clock to PID %d", pid);
	if (code == -EPERM || code == -EACCES)
		error_hint(err, "run vmscope as root, or give it %s",
			   kernel_number("/proc/sys/kernel/perf_event_paranoid") > 2
				   ? "CAP_SYS_ADMIN, which sampling needs while "
				     "kernel.perf_event_paranoid is above 2"
				   : "CAP_PERFMON");
	return code;
}
