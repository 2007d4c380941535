/* Any recording as weighted stacks, which is how flame graphs and other profilers' formats see it.
 * An opcode, an exit or a wait becomes the innermost frame; a PID, a thread or a cut the outermost.
 */
#pragma once

#include "output/functions.h"

/* Zeroed is empty. Recordings that share symbols can share a profile. */
struct profile {
	/* If set, an exit's frame is its instruction alone, in this file. */
	const char *instruction_file;
	bool exits_have_lines; /* an exit's frame has the file and line at which it was taken */
	struct numbering locations; /* frames, with their lines */
	struct numbering functions;
	VEC(uint32_t) function_of; /* by location */
	VEC(uint32_t) path;	   /* locations, innermost first; never empty once set */
};

/* Call paths if there are any, else the rows. */
const struct rows *profile_rows(const struct recording *rec);

/* Self time in nanoseconds for `calls`, else the count. */
uint64_t profile_weight(const struct recording *rec, const struct row *row);

/* Sets `path` to a row's stack, and numbers what is new in it. */
void profile_walk(struct profile *profile, const struct recording *rec, const struct row_key *key);

void profile_free(struct profile *profile);

static inline const struct frame *profile_location(const struct profile *profile, size_t number)
{
	return profile->locations.pointers.items[number];
}

static inline const struct frame *profile_function(const struct profile *profile, size_t number)
{
	return profile->functions.pointers.items[number];
}
