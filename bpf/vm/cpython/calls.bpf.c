/* Follows CPython's calls from the opcode handlers that start and leave a frame. */
#include "bpf/vm/cpython/walk.h"
#include "bpf/core/fibers.h"

#define CODE_EXCEPTION_TABLE 40 /* co_exceptiontable */
#define CODE_FLAGS 48
#define TAKES_ANY_ARGUMENTS 0xc /* CO_VARARGS | CO_VARKEYWORDS */
#define KEYWORD_ONLY_COUNT 8	/* after co_argcount */
#define FRAME_OBJECT_FRAME 24	/* f_frame */
#define ENTRY_START 0x80
#define VARINT_GOES_ON 0x40

#define MAX_FRAMES (1 << 16)

/* Notes the frame that an event enters, or 0, and is true if it repeats the last. RESUME runs twice
 * in code that it has just had to instrument for sys.monitoring. */
static __always_inline bool note_entry(__u64 frame)
{
	struct running *running = running_stack();
	bool repeats = running && running->note == frame;

	if (running)
		running->note = frame;
	return repeats;
}

static long find_root(__u32 index, struct work **context)
{
	struct cursor *c = cursor_of(*context);
	__u64 frame = c->next;

	if (!frame || bpf_probe_read_user(c->frame, vm.at.owner + 1, (void *)frame))
		return 1;
	if (FIELD(__u8, c->frame, vm.at.owner) < FIRST_C_OWNER)
		c->data = frame;
	c->next = FIELD(__u64, c->frame, vm.at.previous);
	return 0;
}

/* A greenlet is known by its outermost frame. Entry frames will not do: they lie on the C stack,
 * whose addresses all greenlets share. */
static __always_inline __u64 greenlet_id(struct work *w, __u64 state)
{
	struct cursor *c = cursor_of(w);

	c->data = state;
	c->next = innermost_frame(frame_holder(state));
	bpf_loop(MAX_FRAMES, find_root, &w, 0);
	return c->data;
}

/* The depth that CPython checks against its recursion limit. */
static __always_inline bool read_level(__u64 state, __u32 *level)
{
	struct {
		__s32 remaining, limit;
	} calls;

	if (!state || !peek(&calls, state + vm.at.recursion))
		return false;
	*level = calls.limit - calls.remaining;
	return true;
}

/* Reads the current frame into the cursor and returns its address. 0 if it is no function's. */
static __always_inline __u64 read_current(struct pt_regs *ctx, struct cursor *c, __u32 *level)
{
	__u64 state = thread_state(site_bias(ctx));
	__u64 frame = innermost_frame(frame_holder(state));
	enum cursor_step step = CURSOR_FAILED;

	if (!frame)
		return 0;
	cursor_start(c, frame);
	if (read_level(state, level))
		step = cursor_step(c);
	if (step == CURSOR_FAILED)
		lose(LOSS_READ_FAILED, 1);
	return step == CURSOR_FUNCTION ? frame : 0;
}

static __always_inline __u32 parameter_count(struct cursor *c)
{
	__u32 count = FIELD(__u32, c->code, vm.at.argument_count) +
		      FIELD(__u32, c->code, vm.at.argument_count + KEYWORD_ONLY_COUNT);

	if (count > ARGC_UNKNOWN || FIELD(__u32, c->code, CODE_FLAGS) & TAKES_ANY_ARGUMENTS)
		return ARGC_UNKNOWN;
	return count;
}

static __always_inline void leave(struct work *w, __u32 level)
{
	note_entry(0);
	frame_leave(w, level);
}

static __always_inline void on_return(struct pt_regs *ctx, struct work *w)
{
	__u32 level;

	if (read_level(thread_state(site_bias(ctx)), &level))
		leave(w, level + (site_value(ctx) == CPYTHON_SITE_LATE_RETURN));
	else
		lose(LOSS_READ_FAILED, 1);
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
 * frame's instruction. Extension modules also call PyTraceBack_Here(), for frames of their own. */
static __always_inline void on_exception(struct pt_regs *ctx, struct work *w, __u64 frame,
					 __u32 level)
{
	struct cursor *c = cursor_of(w);

	if (site_value(ctx) == CPYTHON_SITE_TRACEBACK &&
	    frame != peek_word(ctx->di + FRAME_OBJECT_FRAME))
		return;
	locate(c, FIELD(__u64, c->code, CODE_EXCEPTION_TABLE), false, MAX_PART_BYTES);
	bpf_loop(c->size, scan_handler_byte, &w, 0);
	leave(w, c->done ? level + 1 : level);
}

/* One program for all sites, so that what they share is verified once. */
PROBE(on_frame)
{
	struct cursor *c = cursor_of(w);
	__u32 site = site_value(ctx), level = 0;
	struct running *running = running_stack();
	__u64 frame;

	if (site == CPYTHON_SITE_SWITCH)
		return frame_stack_yields(w, greenlet_id(w, thread_state(site_bias(ctx))));
	if (running && running->yielded_at)
		frame_stack(w, greenlet_id(w, thread_state(site_bias(ctx))));
	if (site == CPYTHON_SITE_RETURN || site == CPYTHON_SITE_LATE_RETURN)
		return on_return(ctx, w);
	frame = read_current(ctx, c, &level);
	if (frame && site != CPYTHON_SITE_RESUME) {
		on_exception(ctx, w, frame, level);
	} else if (frame && !note_entry(frame)) {
		cursor_identify(w);
		frame_enter(w, c->id, parameter_count(c), level);
	}
}
