#include "base/events.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/mem.h"

/* libevent exits after an error, such as no descriptor for its own pipe, and says why only here. */
static void on_library_message(int severity, const char *message)
{
	struct error err;

	if (severity < EVENT_LOG_ERR)
		return;
	if (error_is_shortage(errno))
		error_set_system(&err, errno, "cannot wait for events");
	else
		error_set(&err, "cannot wait for events: %s", message);
	error_print(&err);
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
	(void)fd, (void)what, (void)context;
}

static void on_signal(evutil_socket_t fd, short what, void *context)
{
	struct events *events = context;
	struct signalfd_siginfo info;

	(void)what;
	if (read(fd, &info, sizeof(info)) > 0)
		events->caught = (int)info.ssi_signo;
	event_base_loopbreak(events->base); /* so that the next one does not take its place */
}

static struct event_base *new_base(void)
{
	struct event_config *config = event_config_new();
	struct event_base *base;

	event_config_require_features(config, EV_FEATURE_ET);
	event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV |
					      EVENT_BASE_FLAG_NO_CACHE_TIME |
					      EVENT_BASE_FLAG_PRECISE_TIMER);
	base = event_base_new_with_config(config);
	event_config_free(config);
	return base;
}

int events_open(struct events *events, const int *more_signals, struct error *err)
{
	int fd;

	*events = (struct events){ 0 };
	sigemptyset(&events->taken);
	sigaddset(&events->taken, SIGINT);
	sigaddset(&events->taken, SIGTERM);
	sigaddset(&events->taken, SIGHUP);
	for (; more_signals && *more_signals; more_signals++)
		sigaddset(&events->taken, *more_signals);
	sigprocmask(SIG_BLOCK, &events->taken, NULL);
	event_set_log_callback(on_library_message);
	events->base = new_base();
	fd = events->base ? signalfd(-1, &events->taken, SFD_CLOEXEC | SFD_NONBLOCK) : -1;
	if (fd < 0)
		return fail_system(err, errno, "cannot wait for events");
	events->signals = event_watch(events->base, fd, EV_READ | EV_PERSIST, on_signal, events);
	events->deadline = evtimer_new(events->base, on_deadline, NULL);
	return 0;
}

void events_close(struct events *events)
{
	int fd = events->signals ? event_get_fd(events->signals) : -1;

	event_drop(&events->signals);
	event_drop(&events->deadline);
	if (fd >= 0)
		close(fd);
	if (events->base)
		event_base_free(events->base);
	events->base = NULL;
}

int events_wait(struct events *events, uint64_t deadline)
{
	events->caught = 0;
	event_schedule(events->deadline, deadline);
	event_base_loop(events->base, EVLOOP_ONCE);
	return events->caught;
}

void events_return_signals(const struct events *events)
{
	sigprocmask(SIG_UNBLOCK, &events->taken, NULL);
}

struct event *event_watch(struct event_base *base, int fd, short what, event_callback_fn callback,
			  void *context)
{
	struct event *event = event_new(base, fd, what, callback, context);

	/* For a descriptor that can be waited for, the kernel can only lack memory. */
	if (!event || event_add(event, NULL))
		out_of_memory();
	return event;
}

void event_schedule(struct event *timer, uint64_t time)
{
	uint64_t now = clock_ns(), us = time > now ? (time - now) / 1000 + 1 : 0;

	if (time == UINT64_MAX)
		event_del(timer);
	else
		event_add(timer, &(struct timeval){ (time_t)(us / 1000000), (long)(us % 1000000) });
}

void event_drop(struct event **event)
{
	if (*event)
		event_free(*event);
	*event = NULL;
}
