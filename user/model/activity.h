/* What a thread is doing: running, or what it waits for. */
#pragma once

#include <stdbool.h>

enum activity {
	ACTIVITY_UNKNOWN, /* in a report of CPU time alone */
	ACTIVITY_RUNNING,
	WAIT_CPU,
	WAIT_GIL, /* the VM's global lock, whatever the VM calls it */
	WAIT_LOCK,
	WAIT_IO,
	WAIT_SLEEP,
	WAIT_CHILD,
	WAIT_STOPPED,
	WAIT_OTHER,
	ACTIVITY_COUNT,
};

/* JSON's `wait`, and the same for a person, to follow "waiting for". NULL unless it is waiting. */
extern const char *const wait_names[ACTIVITY_COUNT];
extern const char *const wait_phrases[ACTIVITY_COUNT];

static inline bool is_waiting(enum activity activity)
{
	return activity > ACTIVITY_RUNNING;
}

/* JSON's `state`. */
static inline const char *state_name(enum activity activity)
{
	return is_waiting(activity) ? "waiting" : "running";
}
