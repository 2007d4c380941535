/* --last [N], which `trace`, `exits` and `stacks` share. */
#pragma once

#include "cli/command.h"

#define DEFAULT_LAST 1024

/* For an option with OPTION_ARG_OPTIONAL. argp gives N only in --last=N; this takes --last N too.
 */
size_t parse_last(struct argp_state *state, const char *text);
