#include "probe/closer.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe/aside.h"

#define STACK_BYTES (32 << 10)
#define NAP_NS 20000
#define MAX_NAPS 100

/* At the start of a mapping, whose end is the child's stack. */
struct closer {
	struct closer *next;
	size_t bytes, count;
	pid_t pid, parent;
	atomic_int released; /* the parent has closed its own copies */
	int fds[];
};

/* Children, of any parent, that still have their copy of every descriptor. One of those could make
 * the last close() of another's link, while it is alive. */
static atomic_int crowded;

static void nap(void)
{
	syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = NAP_NS }, NULL);
}

static int lowest_from(const struct closer *closer, int first)
{
	int lowest = INT_MAX;

	for (size_t i = 0; i < closer->count; i++)
		if (closer->fds[i] >= first && closer->fds[i] < lowest)
			lowest = closer->fds[i];
	return lowest;
}

static void close_all_others(const struct closer *closer)
{
	for (int kept = -1; kept != INT_MAX;) {
		int first = kept + 1;

		kept = lowest_from(closer, first);
		if (kept > first)
			close_range(first, kept - 1, 0);
	}
}

/* It shares its parent's errno, so it makes only calls that cannot fail. */
static int die_with_links(void *context)
{
	struct closer *closer = context;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	close_all_others(closer);
	crowded--;
	while (!closer->released && getppid() == closer->parent)
		nap();
	for (int naps = 0; crowded && naps < MAX_NAPS; naps++)
		nap();
	/* Unlike exit(), this leaves no moment in which a SIGKILL could come and stay pending. */
	return kill(getpid(), SIGKILL);
}

/* NULL if there is no memory or no process for it. */
static struct closer *start_closer(const int *fds, size_t count)
{
	size_t bytes = STACK_BYTES + (count * sizeof(*fds) / 16 + 1) * 16;
	struct closer *closer =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (closer == MAP_FAILED)
		return NULL;
	*closer = (struct closer){ .bytes = bytes, .count = count, .parent = getpid() };
	memcpy(closer->fds, fds, count * sizeof(*fds));
	crowded++;
	closer->pid = aside_clone(die_with_links, closer, (char *)closer + bytes, 0);
	if (closer->pid > 0)
		return closer;
	crowded--;
	munmap(closer, bytes);
	return NULL;
}

void closers_start(struct closer **closers, const int *fds, size_t count, size_t most)
{
	size_t share = (count + most - 1) / most;
	struct closer *older = *closers;

	for (size_t first = 0; first < count; first += share) {
		size_t end = first + share < count ? first + share : count;
		struct closer *closer = start_closer(fds + first, end - first);

		if (closer) {
			closer->next = *closers;
			*closers = closer;
		}
		for (size_t i = first; i < end; i++)
			close(fds[i]);
	}
	for (struct closer *closer = *closers; closer != older; closer = closer->next)
		closer->released = 1;
}

bool closers_reap(struct closer **closers, bool wait)
{
	for (struct closer **link = closers, *closer; (closer = *link);) {
		if (TEMP_FAILURE_RETRY(
			    waitpid(closer->pid, NULL, __WCLONE | (wait ? 0 : WNOHANG)))) {
			*link = closer->next;
			munmap(closer, closer->bytes);
		} else {
			link = &closer->next;
		}
	}
	return !*closers;
}
