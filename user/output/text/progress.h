/* A bar on stderr, if that is a terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Zeroed has shown nothing. */
struct progress {
	uint64_t next_at;
	bool shown;
};

/* `done` is from 0 to 1. It may be called at any rate. */
void progress_show(struct progress *progress, double done, double seconds_left);

/* A line in the bar's place, for work of unknown length. */
void progress_say(struct progress *progress, const char *doing);

void progress_clear(struct progress *progress);
