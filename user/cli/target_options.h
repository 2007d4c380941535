/* The options that every tracing command shares: which target, and at what cost. */
#pragma once

#include "capture/options.h"
#include "cli/command.h"

/* An argp child. Its input is a struct capture_options, zeroed but for request.command. Parse with
 * ARGP_IN_ORDER, so that the launched command keeps its own options. */
extern const struct argp target_argp;

/* The part of it that chooses a source: --source, --exact, --probe and --debug-dir. Its input is a
 * request. */
extern const struct argp source_argp;

/* The part that sets the limits, which warnings advise raising. Its input is as target_argp's. */
extern const struct argp limits_argp;

/* The value of --max-overhead, as a share of time. */
double parse_overhead(struct argp_state *state, char *text);

/* Once all options are read: checks the budget against --exact, and gives it its default. */
void settle_overhead(struct argp_state *state, struct capture_options *capture, bool attaching);

#define KEY_CGROUP 0x2ff

/* -p and --cgroup, for a command that declares them itself. ARGP_ERR_UNKNOWN for any other key. */
error_t parse_processes(int key, char *text, struct argp_state *state,
			struct capture_options *capture);

static inline bool names_processes(const struct capture_options *capture)
{
	return capture->pids.count || capture->cgroup;
}

/* As cgroup_find(), but it says why and exits if there is none. */
char *parse_cgroup(const char *text, bool may_come);

void capture_options_free(struct capture_options *capture);
