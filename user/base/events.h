/* The one event loop. Sessions, the terminal and the HTTP server put libevent's events on its base,
 * and a command waits here and nowhere else. */
#pragma once

#include <event2/event.h>
#include <signal.h>
#include <stdint.h>

#include "base/error.h"

/* Zeroed is closed. */
struct events {
	struct event_base *base;
	struct event *deadline, *signals;
	sigset_t taken;
	int caught;
};

/* Takes SIGINT, SIGTERM, SIGHUP and `more_signals`, which end with 0 or are NULL. Call it before
 * any thread starts, so that all of them inherit the mask. */
int events_open(struct events *events, const int *more_signals, struct error *err);
void events_close(struct events *events);

/* Waits until something happens, or until `deadline` (clock_ns(); UINT64_MAX for none), and runs
 * what is due. Returns the number of a signal that has come, or 0. */
int events_wait(struct events *events, uint64_t deadline);

/* From now on those signals act as they did before. */
void events_return_signals(const struct events *events);

/* An event that is added already. `what` is libevent's, such as EV_READ | EV_PERSIST. */
struct event *event_watch(struct event_base *base, int fd, short what, event_callback_fn callback,
			  void *context);

/* Sets a timer to a time of clock_ns(), or stops it for UINT64_MAX. */
void event_schedule(struct event *timer, uint64_t time);

/* event_free(), which allows NULL and leaves it. */
void event_drop(struct event **event);
