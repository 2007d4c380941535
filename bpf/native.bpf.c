/* Samples native stacks by their frame pointers. The loader names the addresses. */
#include "bpf/sample.bpf.h"
#include "bpf/tally.bpf.h"

#define MAX_FRAME_BYTES (8 << 20)
#define LOWEST_CODE 0x10000
#define HIGHEST_CODE (1ULL << 47)

struct cursor {
	__u64 frame;
	__u64 floor; /* the stack grows down, so a caller's frame is at or above this */
};

/* Code built without frame pointers keeps anything in that register, so the walk simply ends at
 * the first value that cannot be a frame. */
static long walk_frame(__u32 index, struct work **context)
{
	struct work *w = *context;
	struct cursor *c = (struct cursor *)w->local;
	struct {
		__u64 caller, return_address;
	} saved;

	if (c->frame % 8 || c->frame - c->floor > MAX_FRAME_BYTES || !peek(&saved, c->frame) ||
	    saved.return_address < LOWEST_CODE || saved.return_address >= HIGHEST_CODE)
		return 1;
	c->floor = c->frame + sizeof(saved);
	c->frame = saved.caller;
	/* The byte before is within the call: the one after may be of another line or function. */
	return !stack_push(w, saved.return_address - 1, FRAME_NATIVE);
}

SAMPLER(sample_native_stack)
{
	struct cursor *c = (struct cursor *)w->local;
	struct count_key key = { 0 };
	struct pt_regs regs;

	if (!user_registers(&regs)) {
		lose(LOSS_READ_FAILED, 1);
		return;
	}
	*c = (struct cursor){ .frame = regs.bp, .floor = regs.sp };
	stack_begin(w);
	stack_push(w, regs.ip, FRAME_NATIVE);
	bpf_loop(settings.depth, walk_frame, &w, 0);
	tally_stack(w, &key, 1);
}
