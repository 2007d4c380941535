/* Ruby's `calls` and `trace`, from probes on the stores that push and pop control frames. A frame's
 * level is its depth, so a frame that an exception has unwound is left at the next event. */
#include "bpf/vm/ruby/names.h"
#include "bpf/core/fibers.h"
#include "bpf/core/thread.h"

/* Far beyond the default of 1 MB. */
#define MAX_STACK_BYTES (1ULL << 32)

/* The depth of the cursor's frame, or 0 if that is no frame: a probe may also be on a store that
 * only looks like one of these. */
static __always_inline __u32 frame_level(const struct cursor *cursor)
{
	__u64 used = cursor->end - cursor->cfp, size = vm.layout.frame.size;

	if (!cursor->stack || cursor->cfp <= cursor->stack || cursor->cfp > cursor->end ||
	    cursor->end - cursor->stack > MAX_STACK_BYTES || used % size)
		return 0;
	return used / size;
}

/* Blocks, class bodies and `rescue` clauses have frames too, but are not called as methods. */
static __always_inline void enter(struct work *w, __u32 level)
{
	struct cursor *cursor = cursor_of(w);
	int kind = next_frame(w);
	bool from_block =
		kind == KIND_RUBY && (cursor->environment.flags & vm.layout.magic.bmethod);
	__u64 id = 0;

	if (kind == KIND_C || from_block ||
	    (kind == KIND_RUBY && frame_magic(cursor) == vm.layout.magic.method)) {
		cursor->epoch = heap_epoch(cursor);
		id = frame_id(w, kind, from_block);
		if (!id)
			kind = KIND_FAILED;
	}
	if (kind == KIND_FAILED)
		lose(LOSS_READ_FAILED, 1);
	if (id)
		frame_enter(w, id, ARGC_UNKNOWN, level);
	else
		frame_leave(w, level);
}

PROBE(ruby_frame)
{
	const struct thread_ref *thread = thread_at_probe(w, ctx, 0);
	union ruby_frame_site site = { .value = site_value(ctx) };
	__u64 ec = register_value(thread, site.ec);
	struct cursor *cursor = cursor_of(w);
	__u32 level;

	cursor_enter(cursor, thread);
	if (!cursor_start(cursor, ec))
		return;
	if (!site.stored)
		cursor->cfp = register_value(thread, site.cfp);
	level = frame_level(cursor);
	if (!level)
		return;
	/* A new fiber or thread is given its first frame by the one that makes it. */
	if (site.pushes && level == 1) {
		frame_stack_forget(ec);
		return;
	}
	frame_stack(w, ec);
	if (site.pushes)
		enter(w, level);
	else
		frame_leave(w, level + 1);
}
