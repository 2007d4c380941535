/* `vmscope serve`: metrics, profiles and a flight recorder for processes and services, over HTTP.
 */
#pragma once

#include <sys/socket.h>

#include "capture/options.h"

#define SERVED_COMMANDS (COMMAND_EXITS + 1) /* those with metrics: ops, calls and exits */

struct service {
	char *name, *cgroup;
};

struct serve_options {
	struct capture_options capture; /* but for the command; each PID is served by itself */
	VEC(struct service) services;
	struct sockaddr_storage address;
	unsigned wanted;  /* a bit for each command */
	size_t series;	  /* named ones, for each metric and process or VM */
	long linger;	  /* seconds for which the counts of a process outlive it */
	bool per_process; /* a service's workers are not summed */
	int rate;	  /* of the sampler that is always on; 0 for none, -1 for the default */
	double max_cpu;	  /* a share of one core, or 0 */

	double keep; /* seconds; 0 without the flight recorder */
	const char *dump_folder;
	uint64_t dump_bytes;
	double storm_rate; /* exits a second that cause a dump, or 0 */
};

/* Returns after a signal or, with no service, once the processes have ended. */
int serve_run(const struct serve_options *options, struct error *err);
