/* Samples CPython's stacks and opcodes. */
#include "bpf/core/sample.h"
#include "bpf/vm/cpython/walk.h"

#define HIDDEN_PER_FUNCTION 2 /* an entry frame and a shim */
#define SCANNED_UNITS (CHUNK_WORDS * 4)

SAMPLER(sample_stack)
{
	sample_thread(w, thread_at_tick(w));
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
	if (bpf_probe_read_user(c->chunk, before + 1, (void *)(c->instruction - before)))
		return -1;
	c->data = 0;
	c->size = before;
	if (vm.points_into_caches)
		bpf_loop(SCANNED_UNITS, skip_instruction, &w, 0);
	return FIELD(__u8, c->chunk, c->data % sizeof(c->chunk));
}

static __always_inline bool is_hidden(enum cursor_step step)
{
	return step == CURSOR_ENTRY || step == CURSOR_SHIM;
}

SAMPLER(sample_opcode)
{
	struct cursor *c = cursor_of(w);
	struct count_key key = { 0 };
	enum cursor_step step = CURSOR_ENTRY;
	int opcode;

	if (!walk_begin(w, thread_at_tick(w))) {
		lose(LOSS_READ_FAILED, w->weight);
		return;
	}
	for (int i = 0; i <= HIDDEN_PER_FUNCTION && is_hidden(step) && c->next; i++)
		step = cursor_step(c);
	if (is_hidden(step)) {
		cut(CUT_NO_GUEST_FRAME, w->weight);
		return;
	}
	opcode = step == CURSOR_FUNCTION ? current_opcode(w) : -1;
	if (opcode < 0) {
		lose(LOSS_READ_FAILED, w->weight);
		return;
	}
	key.op = LABEL(opcode);
	if (settings.by_function) {
		cursor_identify(w);
		key.where = c->id;
	}
	tally(&key, w->weight);
}
