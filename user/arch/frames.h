/* Call-frame information: how to get from an instruction to its function's caller. */
#pragma once

#include "arch/insn.h"

/* The frame's address is the caller's stack pointer before the call: `base` + `offset`. */
struct frame_rule {
	struct extent code; /* around the address, all under this rule */
	int8_t base;
	int32_t offset;
	/* From the frame's address to where a value is saved, or 0 if it is still in its register.
	 */
	int32_t return_address, saved[REGISTERS];
};

/* False if .eh_frame has no rule for a link-time address, or one of another form. */
bool frame_rule_at(struct binary *bin, uint64_t address, struct frame_rule *rule);
