/* The options that say how long to trace, and where and how to write. */
#pragma once

#include <stdbool.h>

#include "cli/command.h"
#include "output/saved/sources.h"

#define KEY_FORMAT 0x300
#define KEY_SOURCE_DIR 0x301

#define SOURCE_DIR_OPTION                                                              \
	{                                                                              \
		"source-dir", KEY_SOURCE_DIR, "DIR", 0,                                \
			"Look for source files here first; may be given many times", 0 \
	}

struct output_options {
	double duration;	    /* 0 for no limit */
	const char *path;	    /* NULL for stdout */
	const char *format_name;    /* NULL if the path decides */
	folder_list source_folders; /* to be freed */
};

/* Takes -d, -o, --format and --source-dir; each command words their help itself. For any other key
 * it returns ARGP_ERR_UNKNOWN. */
error_t parse_output_option(int key, char *text, struct argp_state *state,
			    struct output_options *output);

/* For a command that writes text or JSON, once all options are read: which of them. */
bool wants_json(struct argp_state *state, const struct output_options *output);

/* For an option with OPTION_ARG_OPTIONAL. argp gives N only in --last=N; this takes --last N too.
 */
size_t parse_last(struct argp_state *state, const char *text);
