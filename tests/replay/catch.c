#include "tests/replay/catch.h"

#include <elf.h>
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "tests/replay/arch/arch.h"

static void seize(struct catcher *catcher, pid_t tid)
{
	if (!ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACECLONE))
		vec_push(&catcher->threads, tid);
	else if (errno != ESRCH)
		err(2, "cannot trace thread %d", tid);
}

static long move_registers(enum __ptrace_request request, pid_t tid, union traced_registers *traced)
{
	return ptrace(request, tid, NT_PRSTATUS,
		      &(struct iovec){ &traced->all, sizeof(traced->all) });
}

static void read_hit(const struct catcher *catcher, struct hit *hit)
{
	union traced_registers traced = { 0 };

	if (move_registers(PTRACE_GETREGSET, catcher->stopped, &traced))
		err(2, "cannot read the registers of thread %d", catcher->stopped);
	*hit = (struct hit){ traced.regs, traced_tls(catcher->stopped, &traced),
			     .id = (uint64_t)catcher->proc->pid << 32 | catcher->stopped };
}

/* The signal that a stopped thread was about to get, or 0. */
static long signal_of(int status)
{
	return status >> 16 ? 0 : WSTOPSIG(status);
}

/* Moves a thread that a breakpoint has stopped back onto it. NULL if it stopped for another cause.
 */
static struct breakpoint *rewind_to_breakpoint(struct catcher *catcher, pid_t tid, int status)
{
	union traced_registers traced;

	if (signal_of(status) != SIGTRAP || move_registers(PTRACE_GETREGSET, tid, &traced))
		return NULL;
	REGS_PC(&traced.regs) -= BREAKPOINT_ADVANCE;
	vec_each(point, &catcher->breakpoints)
		if (point->address == REGS_PC(&traced.regs) &&
		    !move_registers(PTRACE_SETREGSET, tid, &traced))
			return point;
	return NULL;
}

/* False if the thread has ended. It goes on to take any signal that it had stopped for. */
static bool interrupt(struct catcher *catcher, pid_t tid)
{
	int status;

	while (!ptrace(PTRACE_INTERRUPT, tid, 0, 0) && waitpid(tid, &status, __WALL) == tid &&
	       WIFSTOPPED(status)) {
		if (!signal_of(status) || rewind_to_breakpoint(catcher, tid, status))
			return true;
		ptrace(PTRACE_CONT, tid, 0, signal_of(status));
	}
	return false;
}

void catch_thread(struct catcher *catcher, pid_t tid, struct hit *hit)
{
	seize(catcher, tid);
	if (!interrupt(catcher, tid))
		errx(2, "thread %d has ended", tid);
	catcher->stopped = tid;
	read_hit(catcher, hit);
}

/* The writes go through the thread that is held. */
static void set_breakpoints(struct catcher *catcher, bool on)
{
	vec_each(point, &catcher->breakpoints) {
		long word = ptrace(PTRACE_PEEKTEXT, catcher->stopped, point->address, 0);

		if (on && (word & BREAKPOINT_MASK) != BREAKPOINT)
			point->original = word & BREAKPOINT_MASK;
		if (ptrace(PTRACE_POKETEXT, catcher->stopped, point->address,
			   (word & ~BREAKPOINT_MASK) | (on ? BREAKPOINT : point->original)))
			err(2, "cannot change the code of thread %d", catcher->stopped);
	}
}

void catch_arm(struct catcher *catcher)
{
	pid_list tids = { 0 };
	struct hit unused;

	process_threads(catcher->proc, &tids);
	vec_each(tid, &tids)
		if (*tid != catcher->proc->pid)
			seize(catcher, *tid);
	vec_free(&tids);
	catch_thread(catcher, catcher->proc->pid, &unused);
	set_breakpoints(catcher, true);
	ptrace(PTRACE_CONT, catcher->stopped, 0, 0);
	catcher->stopped = 0;
}

static void step_past_breakpoint(struct catcher *catcher)
{
	set_breakpoints(catcher, false);
	ptrace(PTRACE_SINGLESTEP, catcher->stopped, 0, 0);
	waitpid(catcher->stopped, NULL, __WALL);
	set_breakpoints(catcher, true);
	ptrace(PTRACE_CONT, catcher->stopped, 0, 0);
}

size_t catch_hit(struct catcher *catcher, struct hit *hit)
{
	const struct breakpoint *point = NULL;
	unsigned long child;
	int status;

	if (catcher->stopped)
		step_past_breakpoint(catcher);
	while (!point) {
		pid_t tid = catcher->stopped = waitpid(-1, &status, __WALL);

		if (tid < 0)
			errx(2, "the workload ended before it hit a probe");
		if (!WIFSTOPPED(status))
			continue;
		if (status >> 16 == PTRACE_EVENT_CLONE &&
		    !ptrace(PTRACE_GETEVENTMSG, tid, 0, &child))
			vec_push(&catcher->threads, child);
		point = rewind_to_breakpoint(catcher, tid, status);
		if (!point)
			ptrace(PTRACE_CONT, tid, 0, signal_of(status));
	}
	read_hit(catcher, hit);
	return point - catcher->breakpoints.items;
}

void catch_release(struct catcher *catcher)
{
	set_breakpoints(catcher, false);
	vec_each(tid, &catcher->threads)
		if (*tid == catcher->stopped || interrupt(catcher, *tid))
			ptrace(PTRACE_DETACH, *tid, 0, 0);
	vec_free(&catcher->threads);
	vec_free(&catcher->breakpoints);
}
