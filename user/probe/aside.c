#include "probe/aside.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/mem.h"

#define STACK_BYTES (64 << 10)
#define NICENESS (-10)

/* Of the whole process, like the exit handler that needs it. */
static struct {
	pthread_mutex_t lock;
	pthread_cond_t fewer;
	unsigned running;
	int dead, exiting; /* readable once the tracer is */
} all = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, -1, -1 };

struct hosted {
	struct aside aside;
	char stack[STACK_BYTES] __attribute__((aligned(16)));
};

static sigset_t block_signals(void)
{
	sigset_t every, before;

	sigfillset(&every);
	pthread_sigmask(SIG_BLOCK, &every, &before);
	return before;
}

pid_t aside_clone(int (*run)(void *), void *context, void *stack_end, int flags)
{
	sigset_t before = block_signals();
	pid_t pid = clone(run, stack_end, CLONE_VM | flags, context);

	pid = pid < 0 ? -errno : pid;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return pid;
}

static int enter(void *context)
{
	const struct aside *aside = context;

	/* Out of reach of what is sent to the tracer's job, or to processes of its name. */
	setsid();
	prctl(PR_SET_NAME, "vms-keeper");
	prctl(PR_SET_PDEATHSIG, SIGCONT);
	/* It runs for microseconds at a time, and the target pays for each delay. */
	setpriority(PRIO_PROCESS, 0, NICENESS);
	aside->run(aside->context);
	return 0;
}

/* A bare system call: the C library's wrapper would write to the state that this thread has lent.
 */
static int await_end(pid_t pid)
{
	int status = 0;

	while (syscall(SYS_wait4, pid, &status, __WCLONE | WUNTRACED, NULL) == pid &&
	       WIFSTOPPED(status))
		kill(pid, SIGCONT);
	return WIFSIGNALED(status) ? -EINTR : 0;
}

static void count_running(int more)
{
	pthread_mutex_lock(&all.lock);
	all.running += more;
	pthread_cond_broadcast(&all.fewer);
	pthread_mutex_unlock(&all.lock);
}

/* The process borrows this thread's errno and other thread-local state, so the thread only waits.
 */
static void *host(void *context)
{
	struct hosted *hosted = context;
	pid_t pid = aside_clone(enter, &hosted->aside, hosted + 1, CLONE_FILES);

	hosted->aside.after(hosted->aside.context, pid < 0 ? pid : await_end(pid));
	free(hosted);
	count_running(-1);
	return NULL;
}

static void await_all(void)
{
	eventfd_write(all.exiting, 1);
	pthread_mutex_lock(&all.lock);
	while (all.running)
		pthread_cond_wait(&all.fewer, &all.lock);
	pthread_mutex_unlock(&all.lock);
}

static int watch_tracer(void)
{
	if (all.exiting >= 0)
		return 0;
	if (all.dead < 0 && (all.dead = (int)syscall(SYS_pidfd_open, getpid(), 0)) < 0)
		return -errno;
	all.exiting = eventfd(0, EFD_CLOEXEC);
	if (all.exiting < 0)
		return -errno;
	return atexit(await_all) ? -ENOMEM : 0;
}

static int start_host(struct hosted *hosted)
{
	sigset_t before = block_signals();
	pthread_attr_t attributes;
	pthread_t thread;
	int code;

	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, 2 * STACK_BYTES);
	code = -pthread_create(&thread, &attributes, host, hosted);
	pthread_attr_destroy(&attributes);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return code;
}

int aside_start(const struct aside *aside)
{
	int code = watch_tracer();
	struct hosted *hosted;

	if (code)
		return code;
	hosted = xrealloc(NULL, 1, sizeof(*hosted));
	hosted->aside = *aside;
	count_running(1);
	code = start_host(hosted);
	if (code) {
		count_running(-1);
		free(hosted);
	}
	return code;
}

bool aside_wait(struct pollfd fds[2], uint64_t timeout_ns)
{
	struct pollfd watched[] = {
		fds[0], fds[1], { all.dead, POLLIN, 0 }, { all.exiting, POLLIN, 0 }
	};
	struct timespec timeout = { (time_t)(timeout_ns / NS_PER_SECOND),
				    (long)(timeout_ns % NS_PER_SECOND) };

	ppoll(watched, ARRAY_SIZE(watched), &timeout, NULL);
	fds[0] = watched[0];
	fds[1] = watched[1];
	return !watched[2].revents && !watched[3].revents;
}
