/* Makes a stack of raw frames. With --native, it puts the guest's frames in the place of the
 * interpreter's own, among the machine's. */
#pragma once

#include "capture/names.h"

struct walked {
	const struct stack *stack;
	enum stack_end end;
	bool has_unknown; /* a frame's name could not be read */
};

struct raw_stack {
	const struct raw_frame *frames; /* innermost first */
	size_t depth;
	enum stack_end end;
	uint64_t time_ns;
};

/* `caller` is the stack that goes on outside this one, or NULL. */
struct walked weave(struct names *names, struct raw_stack raw, const struct stack *caller);
