/* Samples CPython's stacks and opcodes. */
#include "bpf/cpython.bpf.h"
#include "bpf/sample.bpf.h"
#include "bpf/tally.bpf.h"

#define HIDDEN_PER_FUNCTION 2 /* an entry frame and a shim */
#define SCANNED_UNITS (CHUNK_WORDS * 4)

static long walk_frame(__u32 index, struct work **context)
{
	struct work *w = *context;
	struct cursor *c = cursor_of(w);
	enum step step = cursor_step(c);

	if (step == STEP_FAILED)
		return 1;
	if (step == STEP_FUNCTION) {
		cursor_identify(w);
		if (!stack_push(w, c->id, c->offset)) {
			c->done = true;
			return 1;
		}
	}
	if (c->next)
		return 0;
	/* A generator is unlinked from its caller a moment before it stops being current. */
	c->done = c->at_entry_frame || !vm.at.has_entry_frames;
	return 1;
}

SAMPLER(sample_stack)
{
	struct cursor *c = cursor_of(w);
	struct count_key key = { 0 };
	struct pt_regs regs;

	if (!cursor_start(c, thread_state(shared.bias))) {
		cut(CUT_NO_GUEST_FRAME, 1);
		return;
	}
	stack_begin(w);
	if (settings.native && user_registers(&regs))
		stack_push(w, regs.ip, FRAME_NATIVE);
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
	enum step step = cursor_innermost(c, thread_state(shared.bias));
	int opcode = step == STEP_FUNCTION ? current_opcode(w) : -1;
	struct count_key key = { .op = LABEL(opcode) };

	if (step == STEP_HIDDEN) {
		cut(CUT_NO_GUEST_FRAME, 1);
		return;
	}
	if (opcode < 0) {
		lose(LOSS_READ_FAILED, 1);
		return;
	}
	if (settings.by_function) {
		cursor_identify(w);
		key.where = c->id;
	}
	tally(&key, 1);
}
