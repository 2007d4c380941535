#include "proc/syscalls.h"

#include <fnmatch.h>
#include <string.h>

#include "base/mem.h"

static const char *const names[] = {
#include "syscall_names.h"
};

/* The first pattern that fits a call's name decides. */
static const struct {
	const char *pattern;
	enum activity activity;
} waits[] = {
	{ "@(futex*|flock|fcntl|sem*op)", WAIT_LOCK },
	{ "@(*nanosleep|pause|rt_sigsuspend|rt_sigtimedwait)", WAIT_SLEEP },
	{ "@(wait4|waitid|vfork|clone*)", WAIT_CHILD },
	{ "@(?(p)read*|?(p)write*|recv*|send*|accept*|connect|open*|*poll*|*select*|*sync*|*splice|"
	  "io_*|ioctl|copy_file_range|msgrcv|msgsnd|mq_timed*)",
	  WAIT_IO },
};

const char *syscall_name(const struct thread_look *thread)
{
	uint64_t number = REGS_SYSCALL(&thread->ref.regs);

	return thread->state > THREAD_RUNNABLE && number < ARRAY_SIZE(names) ? names[number] : NULL;
}

/* A call that watches no descriptor only waits for its time to pass. */
static bool watches_nothing(const char *name, const struct pt_regs *regs)
{
	if (strstr(name, "select"))
		return !(int)REGS_SYSCALL_ARG1(regs);
	return (!strcmp(name, "poll") || !strcmp(name, "ppoll")) && !(int)REGS_SYSCALL_ARG2(regs);
}

enum activity thread_activity(const struct thread_look *thread)
{
	const char *name = syscall_name(thread);

	if (thread->state <= THREAD_RUNNABLE)
		return thread->state == THREAD_ON_CPU ? ACTIVITY_RUNNING : WAIT_CPU;
	if (thread->state == THREAD_STOPPED)
		return WAIT_STOPPED;
	if (name && watches_nothing(name, &thread->ref.regs))
		return WAIT_SLEEP;
	for (size_t i = 0; name && i < ARRAY_SIZE(waits); i++)
		if (!fnmatch(waits[i].pattern, name, FNM_EXTMATCH))
			return waits[i].activity;
	return thread->state == THREAD_IN_DEVICE ? WAIT_IO : WAIT_OTHER;
}

uint64_t thread_futex(const struct thread_look *thread)
{
	const char *name = syscall_name(thread);

	return name && !strcmp(name, "futex") ? REGS_SYSCALL_ARG1(&thread->ref.regs) : 0;
}
