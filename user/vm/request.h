/* What the user asked for. */
#pragma once

#include "model/recording.h"

struct request {
	enum command command;
	int source; /* an enum source, or -1 for the best */
	bool exact;
	bool by_function, pairs; /* ops */
	enum grain grain;	 /* ops, with by_function */
	bool paths;		 /* calls: by call path too */
	bool wall, threads;	 /* stacks: waiting time too; rows by thread */
	bool keeps_empty_stacks; /* a sample with no guest frame gets a row too */
	bool bare_waits;	 /* with `threads`: a wait gets a row even if it has no stack */
	bool own_frames_only;	 /* no stack goes on into a task that awaits it */
	bool native;		 /* stacks */
	bool children;
	bool trace_exits; /* trace --on-exit */
	bool eager;	  /* trace: no event may wait in the VM, where a crash would lose it */
	bool trace_ops;	  /* trace --ops */
	unsigned depth, rate;
	const char *jit_file;
	VEC(const char *) probes; /* the values of --probe */
};

static inline bool follows_frames(enum command command)
{
	return command == COMMAND_CALLS || command == COMMAND_TRACE;
}
