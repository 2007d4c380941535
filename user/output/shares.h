/* Where the running time of sampled stacks goes: to guest code, to builtins, or to the VM itself.
 */
#pragma once

#include "model/recording.h"

enum share {
	SHARE_GUEST,
	SHARE_BUILTINS,
	SHARE_GC,
	SHARE_JIT,
	SHARE_OTHER, /* threads with no guest frame, which --native keeps */
	SHARES,
};

/* As JSON spells them. */
extern const char *const share_names[SHARES];

struct shares {
	uint64_t total; /* 0 if the recording tells none of this */
	uint64_t samples[SHARES];
	bool is_known[SHARES];
	uint64_t interpreted, compiled; /* of the guest's, under a JIT */
};

struct shares shares_of(const struct recording *rec);

/* The measure that a share needs, or 0. */
unsigned share_measure(enum share share);

/* Both are to be freed. */
char *say_shares(const struct shares *shares);
char *say_tiers(const struct shares *shares);
