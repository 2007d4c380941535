/* Samples CPython's stacks and opcodes. */
#include "bpf/vm/cpython/walk.h"
#include "bpf/core/sample.h"
#include "bpf/core/tally.h"

#define HIDDEN_PER_FUNCTION 2 /* an entry frame and a shim */
#define SCANNED_UNITS (CHUNK_WORDS * 4)
#define CFRAME_PREVIOUS 8 /* after current_frame */

/* Finds the caller's frame, for a sample at `offset` in the interpreter's prologue. */
static __always_inline bool caller_frame(__u64 holder, __u8 offset, __u64 *regs, __u64 *frame)
{
	__u64 value = regs[vm.prologue.at[offset].reg % 16];

	switch (vm.prologue.at[offset].caller) {
	case CPYTHON_CALLER_LINKED:
		*frame = innermost_frame(peek_word(holder + vm.at.current_frame + CFRAME_PREVIOUS));
		return true;
	case CPYTHON_CALLER_CFRAME:
		*frame = innermost_frame(value);
		return true;
	case CPYTHON_CALLER_FRAME:
		*frame = value;
		return true;
	default:
		return false;
	}
}

/* False, with the sample accounted for, if there is no frame to read. */
static __always_inline bool start_sample(struct cursor *c)
{
	__u64 holder = frame_holder(thread_state(shared.bias)), frame = innermost_frame(holder);

	if (vm.prologue.size && user_registers(&c->regs)) {
		__u64 offset = c->regs.ip - shared.bias - vm.prologue.address;

		if (offset < vm.prologue.size &&
		    !caller_frame(holder, offset, (__u64 *)&c->regs, &frame)) {
			lose(LOSS_READ_FAILED, 1);
			return false;
		}
	}
	cursor_start(c, frame);
	if (!frame)
		cut(CUT_NO_GUEST_FRAME, 1);
	return frame;
}

static long walk_frame(__u32 index, struct work **context)
{
	struct work *w = *context;
	struct cursor *c = cursor_of(w);
	enum cursor_step step = cursor_step(c);

	if (step == CURSOR_FAILED)
		return 1;
	if (step == CURSOR_FUNCTION) {
		cursor_identify(w);
		if (!stack_push(w, c->id, c->offset)) {
			c->done = true;
			return 1;
		}
	}
	if (c->next)
		return 0;
	/* A frame that is linked in or out at this moment ends its stack too soon. */
	c->done = c->called_from_c;
	return 1;
}

SAMPLER(sample_stack)
{
	struct cursor *c = cursor_of(w);
	struct count_key key = { 0 };

	if (!start_sample(c))
		return;
	stack_begin(w);
	if (settings.native && user_registers(&c->regs))
		stack_push(w, c->regs.ip, FRAME_NATIVE);
	bpf_loop((settings.depth + 2) * (1 + HIDDEN_PER_FUNCTION), walk_frame, &w, 0);
	if (!c->done)
		lose(LOSS_READ_FAILED, 1);
	else if (!c->code_address)
		cut(CUT_NO_GUEST_FRAME, 1);
	else
		tally_stack(w, &key, 1);
}

/* Steps from the instruction at byte `data` of the chunk to the next, unless that is past `size`.
 */
static long skip_instruction(__u32 index, struct work **context)
{
	struct cursor *c = cursor_of(*context);
	__u8 opcode = FIELD(__u8, c->chunk, c->data % sizeof(c->chunk));
	__u64 next = c->data + 2 + 2 * vm.caches[opcode];

	if (next > c->size)
		return 1;
	c->data = next;
	return 0;
}

/* The opcode that the cursor's frame is at, or -1. While a call returns, 3.11 and 3.12 point at the
 * end of its inline cache, which looks like any opcode. Decoding forwards tells them apart: from
 * wherever it starts, it falls into step within a few instructions. */
static __always_inline int current_opcode(struct work *w)
{
	struct cursor *c = cursor_of(w);
	__u64 before = vm.points_into_caches ? c->offset : 0;

	barrier_var(before);
	if (before > 2 * (SCANNED_UNITS - 1))
		before = 2 * (SCANNED_UNITS - 1);
	if (bpf_probe_read_user(c->chunk, before + 1,
				(void *)(c->code_address + vm.at.bytecode + c->offset - before)))
		return -1;
	c->data = 0;
	c->size = before;
	if (vm.points_into_caches)
		bpf_loop(SCANNED_UNITS, skip_instruction, &w, 0);
	return FIELD(__u8, c->chunk, c->data % sizeof(c->chunk));
}

SAMPLER(sample_opcode)
{
	struct cursor *c = cursor_of(w);
	struct count_key key = { 0 };
	enum cursor_step step = CURSOR_HIDDEN;
	int opcode;

	if (!start_sample(c))
		return;
	for (int i = 0; i <= HIDDEN_PER_FUNCTION && step == CURSOR_HIDDEN && c->next; i++)
		step = cursor_step(c);
	if (step == CURSOR_HIDDEN) {
		cut(CUT_NO_GUEST_FRAME, 1);
		return;
	}
	opcode = step == CURSOR_FUNCTION ? current_opcode(w) : -1;
	if (opcode < 0) {
		lose(LOSS_READ_FAILED, 1);
		return;
	}
	key.op = LABEL(opcode);
	if (settings.by_function) {
		cursor_identify(w);
		key.where = c->id;
	}
	tally(&key, 1);
}
