/* The control flow of one large function, such as an interpreter's loop, with its .cold parts. */
#pragma once

#include "arch/insn.h"

struct flow_step {
	struct insn insn;
	bool is_join; /* an entry, or the target of some jump */
	bool is_case; /* the target of a switch statement's table */
};

struct flow {
	VEC(struct flow_step) steps; /* by address */
};

/* Decodes the functions that hold `entries`, and those that they jump to. `table` is where the
 * entries came from, which is thus no switch. False if some of the code cannot be decoded. */
bool flow_read(struct flow *flow, struct binary *bin, const uint64_t *entries, size_t count,
	       struct extent table);
void flow_free(struct flow *flow);

/* The instruction that starts at `address`, or NULL. */
struct flow_step *flow_at(const struct flow *flow, uint64_t address);

/* An instruction that runs exactly once each time that `entry` does, before any call, and on no
 * other occasion: one that the kernel emulates if there is one, else the first that
 * is safe to probe, else `entry` itself. */
uint64_t flow_cheapest_probe(const struct flow *flow, const struct binary *bin, uint64_t entry);
