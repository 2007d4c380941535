/* Follows CPython's calls from the places where a frame starts and is left. */
#include "bpf/core/fibers.h"
#include "bpf/core/thread.h"
#include "bpf/vm/cpython/code.h"
#include "bpf/vm/cpython/state.h"

#define ENTRY_START 0x80
#define VARINT_GOES_ON 0x40
#define MAX_FRAMES (1 << 16)

/* At a probe the thread holds the GIL, which spares the search among interpreters. */
static __always_inline __u64 running_state(struct work *w, struct pt_regs *ctx)
{
	if (vm.at.runtime.tstate_current)
		return peek_word(site_bias(ctx) + vm.runtime + vm.at.runtime.tstate_current);
	thread_at_probe(w, ctx, thread_pointer());
	return thread_state(w);
}

/* The depth that CPython checks against its recursion limit, which is the int after the count. */
static __always_inline bool read_level(__u64 state, __u32 *level)
{
	__s32 ints[2];

	if (!state || !peek(&ints, state + vm.at.state.recursion))
		return false;
	*level = vm.at.state.recursion_limit ? ints[1] - ints[0] : ints[0];
	return true;
}

static long find_root(__u32 index, struct work **context)
{
	struct cursor *c = cursor_of(*context);
	__u64 frame = c->next;

	if (!frame || !cursor_advance(c))
		return 1;
	if (!is_entry_frame(c))
		c->data = frame;
	return 0;
}

/* A greenlet is known by its outermost frame. Entry frames will not do: they lie on the C stack,
 * whose addresses all greenlets share. */
__noinline int follow_greenlets(struct work *w, __u64 state, bool yields)
{
	struct work *context = w;

	if (!w)
		return 0;
	cursor_of(w)->data = state;
	cursor_of(w)->next = innermost_frame(frame_holder(state));
	bpf_loop(MAX_FRAMES, find_root, &context, 0);
	if (yields)
		frame_stack_yields(w, cursor_of(w)->data);
	else
		frame_stack(w, cursor_of(w)->data);
	return 0;
}

static __always_inline __u32 parameter_count(struct cursor *c)
{
	__u32 count = FIELD(__u32, c->code, vm.at.code.argcount) +
		      FIELD(__u32, c->code, vm.at.code.kwonlyargcount);

	if (count > ARGC_UNKNOWN ||
	    FIELD(__u32, c->code, vm.at.code.flags) & vm.at.code.variadic_flags)
		return ARGC_UNKNOWN;
	return count;
}

/* A frame starts at its first RESUME, or before 3.11 with an f_lasti of -1. */
static __always_inline bool has_started(struct cursor *c)
{
	if (vm.at.frame.lasti_bytes)
		return FIELD(__s32, c->frame, vm.at.frame.instruction) >= 0;
	return c->offset / 2 > FIELD(__u32, c->code, vm.at.code.firsttraceable);
}

/* An entry of the exception table is four varints, highest bits first: the start and the length of
 * the range that it covers, in code units, and two more. */
static long scan_handler_byte(__u32 index, struct work **context)
{
	struct cursor *c = cursor_of(*context);
	__u64 unit = c->offset / 2;
	__u8 byte;

	if (!peek(&byte, c->data + index))
		return 1;
	if (byte & ENTRY_START)
		c->entry.fields = c->entry.value = 0;
	c->entry.value = c->entry.value << 6 | (byte & (VARINT_GOES_ON - 1));
	if (byte & VARINT_GOES_ON)
		return 0;
	if (c->entry.fields == 0)
		c->entry.start = c->entry.value;
	else if (c->entry.fields == 1)
		c->done = unit - c->entry.start < c->entry.value;
	c->entry.fields++;
	c->entry.value = 0;
	return c->done || c->entry.start > unit;
}

/* No opcode runs when an exception leaves a frame. It does so exactly if no handler covers the
 * frame's instruction. */
static __always_inline bool has_handler(struct work *w)
{
	struct cursor *c = cursor_of(w);

	c->done = false;
	locate(c, FIELD(__u64, c->code, vm.at.code.exceptiontable), false, MAX_PART_BYTES);
	bpf_loop(c->size, scan_handler_byte, &w, 0);
	return c->done;
}

/* Notes the frame that an event enters, or 0, and is true if it repeats the last. RESUME runs twice
 * in code that it has just had to instrument for sys.monitoring. */
static __always_inline bool note_entry(struct running *running, __u64 frame)
{
	bool repeats = running->note == frame;

	running->note = frame;
	return repeats;
}

static __always_inline void leave(struct work *w, struct running *running, __u32 level)
{
	note_entry(running, 0);
	frame_leave(w, level);
}

/* An event that needs the frame's code. */
static __always_inline void on_code(struct pt_regs *ctx, struct work *w, struct running *running,
				    __u64 state, __u32 level)
{
	struct cursor *c = cursor_of(w);
	__u32 site = site_value(ctx);
	__u64 frame =
		site == CPYTHON_SITE_EVAL ? REGS_ARG2(ctx) : innermost_frame(frame_holder(state));
	enum cursor_step step;

	/* Extension modules also call PyTraceBack_Here(), for frames of their own. */
	if (!frame || (site == CPYTHON_SITE_TRACEBACK &&
		       frame != peek_word(REGS_ARG1(ctx) + vm.at.frame.f_frame)))
		return;
	cursor_start(c, frame);
	step = cursor_step(c);
	if (step == CURSOR_FAILED)
		lose(LOSS_READ_FAILED, 1);
	if (step != CURSOR_FUNCTION)
		return;
	if (site == CPYTHON_SITE_RERAISE || site == CPYTHON_SITE_TRACEBACK) {
		leave(w, running, level + has_handler(w));
	} else if (!note_entry(running, frame)) {
		__u32 argc = parameter_count(c) | (has_started(c) ? ARGC_RESUMED : 0);

		cursor_identify(w); /* writes over the copy of the frame */
		frame_enter(w, c->id, argc, level + (site == CPYTHON_SITE_EVAL));
	}
}

/* One program for all sites, so that what they share is verified once. */
PROBE(on_frame)
{
	__u64 state = running_state(w, ctx);
	struct running *running = running_stack();
	__u32 site = site_value(ctx), level;

	if (!running) {
		lose(LOSS_THREAD_LIMIT, 1);
		return;
	}
	if (site == CPYTHON_SITE_SWITCH || running->yielded_at)
		follow_greenlets(w, state, site == CPYTHON_SITE_SWITCH);
	if (site == CPYTHON_SITE_SWITCH)
		return;
	if (!read_level(state, &level))
		lose(LOSS_READ_FAILED, 1);
	else if (site == CPYTHON_SITE_RETURN || site == CPYTHON_SITE_LATE_RETURN)
		leave(w, running, level + (site == CPYTHON_SITE_LATE_RETURN));
	else
		on_code(ctx, w, running, state, level);
}
