/* One process of a session, followed through each program that it execs and each library that it
 * loads. While it runs a VM, it has a tracee. */
#pragma once

#include "capture/tracee.h"

struct member {
	struct tracer *tracer;
	struct process proc;
	struct tracee *tracee;	 /* NULL while it runs no VM */
	struct account *account; /* of its VM, or else the first */
	struct event *ended;
	uint64_t code_seen; /* a hash of the files that it ran when a VM was last looked for */
	uint64_t since;	    /* its program began about then */
	uint64_t
		accounted_at; /* up to then it was traced, ran no VM, or is counted as blind time */
	uint64_t next_watch;
	unsigned absences; /* searches in a row that have not found it in the cgroup */
	bool refused;	   /* it runs a VM that is not traced */
	bool needs_room;   /* and that for want of memory, which may pass */
	bool has_execed, has_ended;
};

/* It may have been running, unseen, since `born_after`. */
struct member *member_open(struct tracer *tracer, pid_t pid, uint64_t born_after,
			   struct error *err);
void member_close(struct member *member);

/* Traces the program that it runs or, with a `path`, the one that it is about to exec. */
enum fit member_trace(struct member *member, const char *path, enum arrival arrival,
		      struct error *err);

/* The same for a running program. A failure becomes a warning of the report. */
void member_look_for_vm(struct member *member, enum arrival arrival);

/* Follows an exec or the loading of a library, and steps its tracee. Returns when to call it again.
 */
uint64_t member_step(struct member *member, uint64_t now);

/* Ends its tracee, if it has one, whose results go to its account. */
void member_retire(struct member *member);

/* Adds to its account what has been seen up to `now`, with counts read after `since`. */
void member_collect(struct member *member, uint64_t now, uint64_t since);
