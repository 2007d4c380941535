/* `vmscope serve`: metrics and profiles of some processes, over HTTP. */
#pragma once

#include <sys/socket.h>

#include "capture/options.h"

#define SERVED_COMMANDS (COMMAND_EXITS + 1) /* ops, calls and exits */

struct serve_options {
	struct capture_options capture; /* but for the PID and the command */
	VEC(int) pids;
	struct sockaddr_storage address;
	unsigned wanted; /* a bit for each command */
	size_t series;	 /* named ones, for each metric and process */
	long linger;	 /* seconds to go on after the last process has ended */
};

/* Returns after a signal, or once the processes have ended. */
int serve_run(const struct serve_options *options, struct error *err);
