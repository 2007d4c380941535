/* Walks a native stack by its frame pointers, unless it has been unwound already. The loader names
 * the addresses. */
#pragma once

#include "bpf/core/walk.h"

VM_CONFIG(char); /* it needs none */

#define MAX_FRAME_BYTES (8 << 20)
#define LOWEST_CODE 0x10000
#define HIGHEST_CODE (1ULL << 48)

struct cursor {
	__u64 frame;
	__u64 floor; /* the stack grows down, so a caller's frame is at or above this */
};

static __always_inline bool walk_begin(struct work *w, const struct thread_ref *thread)
{
	*(struct cursor *)w->local = (struct cursor){ .frame = REGS_FRAME(&thread->regs),
						      .floor = REGS_STACK(&thread->regs) };
	return settings.native || stack_push(w, REGS_PC(&thread->regs), FRAME_NATIVE);
}

/* Code built without frame pointers keeps anything in that register, so the walk simply ends at
 * the first value that cannot be a frame. */
static __always_inline enum step walk_step(struct work *w)
{
	struct cursor *c = (struct cursor *)w->local;
	struct {
		__u64 caller, return_address;
	} saved;

	if (settings.native || c->frame % 8 || c->frame - c->floor > MAX_FRAME_BYTES ||
	    !peek(&saved, c->frame))
		return STEP_END;
	saved.return_address = CODE_ADDRESS(saved.return_address);
	if (saved.return_address < LOWEST_CODE || saved.return_address >= HIGHEST_CODE)
		return STEP_END;
	c->floor = c->frame + sizeof(saved);
	c->frame = saved.caller;
	/* The byte before is within the call: the one after may be of another line or function. */
	w->frame = (struct raw_frame){ saved.return_address - 1, FRAME_NATIVE };
	return STEP_FRAME;
}
