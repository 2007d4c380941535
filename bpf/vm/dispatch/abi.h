/* What each probe in an interpreter's loop stands for. A site's value is its index here. */
#pragma once

#include <linux/types.h>

#define DISPATCH_SITES 1024

/* Opcodes are given as LABEL(n), or 0 for none. */
struct dispatch_site {
	__u16 counts;	 /* the opcode whose handler this is */
	__u16 enters[2]; /* the handler that comes next with no dispatch, by the condition's value
			  */
	__u8 condition;
	__u8 is_call;	   /* other opcodes may run, deeper in the stack, before that handler */
	__u64 tested_bits; /* if not 0, the condition is on these bits of a register, not on the
			      flags */
	__u8 tested;
};

struct dispatch_config {
	struct dispatch_site sites[DISPATCH_SITES];
};
