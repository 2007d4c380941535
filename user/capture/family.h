/* The processes of a session: those that were named, with --children their descendants, or those
 * of a cgroup. */
#pragma once

#include "capture/member.h"

/* The caller sets `tracer`, and zeroes the rest. */
struct family {
	struct tracer *tracer;
	VEC(struct member *) members;
	size_t named;	 /* so many of the first were asked for by PID, and stay after their end */
	pid_list seen;	 /* what the last search found, members or not; sorted */
	pid_list buried; /* those of them that have ended, whose PIDs may come back */
	uint64_t searched_at, changed_at, next_glance, next_search;
	long last_pid;	 /* that the kernel had given out at the last glance */
	bool has_forked; /* that had changed since the glance before */
};

/* Makes members of new processes. One that cannot be traced is admitted in the report. */
void family_adopt(struct family *family, enum arrival arrival);

/* Does that when it is due, and returns when to call it again. */
uint64_t family_step(struct family *family, uint64_t now);

/* Retires the members that have ended, or have left the cgroup, and drops those not named. */
void family_bury(struct family *family);

void family_free(struct family *family);
