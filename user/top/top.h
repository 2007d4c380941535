/* `vmscope top`: one command's rows, live on the whole screen. Only the view on show is traced, so
 * it has the whole overhead budget. */
#pragma once

#include "capture/options.h"

/* There is a view for each command up to `stacks`, and then these two, which sample stacks. */
#define VIEW_THREADS (COMMAND_STACKS + 1)
#define VIEW_PROCESSES (VIEW_THREADS + 1)
#define VIEW_COUNT (VIEW_PROCESSES + 1)

static inline enum command command_of_view(unsigned view)
{
	return view < COMMAND_STACKS ? view : COMMAND_STACKS;
}

extern const char *const view_names[VIEW_COUNT];

struct top_options {
	struct capture_options capture;
	int first_view;	  /* -1 for the first that works */
	double interval;  /* between refreshes, in seconds */
	const char *path; /* where to save, or NULL for a name of its own */
};

/* Returns when the user quits. */
int top_run(const struct top_options *options, struct error *err);
