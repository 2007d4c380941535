#include "model/activity.h"

const char *const wait_names[ACTIVITY_COUNT] = {
	[WAIT_CPU] = "cpu",	    [WAIT_GIL] = "gil",	    [WAIT_LOCK] = "lock",
	[WAIT_IO] = "io",	    [WAIT_SLEEP] = "sleep", [WAIT_CHILD] = "child",
	[WAIT_STOPPED] = "stopped", [WAIT_OTHER] = "other",
};

const char *const wait_phrases[ACTIVITY_COUNT] = {
	[WAIT_CPU] = "a CPU",
	[WAIT_GIL] = "the GIL",
	[WAIT_LOCK] = "a lock",
	[WAIT_IO] = "I/O",
	[WAIT_SLEEP] = "a sleep to end",
	[WAIT_CHILD] = "a child process",
	[WAIT_STOPPED] = "SIGCONT",
	[WAIT_OTHER] = "the kernel",
};
