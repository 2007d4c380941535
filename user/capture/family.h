/* The processes of a session: the target and, with --children, those that descend from it. */
#pragma once

#include "capture/member.h"

/* Zeroed is empty. */
struct family {
	VEC(struct member *) members; /* the first is the target itself, and stays */
	pid_list seen;		      /* the children that the last search found, members or not */
	uint64_t searched_at;
};

/* Makes members of new children. One that cannot be traced is admitted in the report. */
void family_adopt(struct family *family, enum arrival arrival);

/* Retires the members that have ended, and drops them, but for the first. */
void family_bury(struct family *family);

void family_free(struct family *family);
