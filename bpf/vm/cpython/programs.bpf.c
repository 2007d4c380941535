/* Samples CPython's stacks and opcodes. */
#include "bpf/core/sample.h"
#include "bpf/vm/cpython/walk.h"
#include "bpf/core/own_code.h"

#define HIDDEN_PER_FUNCTION 2 /* an entry frame and a shim */
#define SCANNED_UNITS (CHUNK_WORDS * 4)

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

/* The opcode that the cursor's frame is at, or -1; `offset` becomes its own. While a call
 * returns, 3.11 and 3.12 point at the end of its inline cache, which looks like any opcode.
 * Decoding forwards tells them apart: from wherever it starts, it falls into step within a few
 * instructions. */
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
	c->offset -= before - c->data;
	return FIELD(__u8, c->chunk, c->data % sizeof(c->chunk));
}

static __always_inline bool is_hidden(enum cursor_step step)
{
	return step == CURSOR_ENTRY || step == CURSOR_SHIM;
}

/* Reads the innermost function's frame, of a walk that has begun. Gives an enum cursor_step. */
__noinline int step_to_function(struct work *w)
{
	enum cursor_step step = CURSOR_ENTRY;

	for (int i = 0; w && i <= HIDDEN_PER_FUNCTION && is_hidden(step) && cursor_of(w)->next; i++)
		step = cursor_step(cursor_of(w));
	return step;
}

static __always_inline bool holds_gil(struct work *w, __u64 state, __u64 interpreter)
{
	if (vm.at.state.attached)
		return (__u32)peek_word(state + vm.at.state.attached) == 1;
	if (vm.at.runtime.tstate_current)
		return runtime_word(w, vm.at.runtime.tstate_current) == state;
	return peek_word(peek_word(interpreter + vm.at.interpreter.gil) +
			 vm.at.interpreter.last_holder) == state;
}

static __always_inline bool is_collecting(struct work *w, __u64 state)
{
	__u64 interpreter = peek_word(state + vm.at.state.interp);
	__u32 flag = peek_word(interpreter + vm.at.interpreter.gc + vm.at.interpreter.collecting);

	return flag == 1 && holds_gil(w, state, interpreter);
}

/* A C function has no frame, but its caller is at a call, and the thread outside the interpreter.
 */
static __always_inline bool is_in_builtin(struct work *w)
{
	struct cursor *c = cursor_of(w);
	__u64 innermost = c->next;
	int opcode = step_to_function(w) == CURSOR_FUNCTION ? current_opcode(w) : -1;

	cursor_start(c, innermost);
	return opcode >= 0 && vm.calls_c[opcode % CPYTHON_OPCODES];
}

/* Finalizers run while the collector's flag is up, and are guest code. */
static __always_inline enum own_work judge_tick(struct work *w)
{
	__u64 state = cursor_of(w)->state;

	if (!state)
		return WORK_NONE;
	if (vm.jit_is_on && vm.at.state.current_executor)
		w->tier = peek_word(state + vm.at.state.current_executor) ? TIER_COMPILED
									  : TIER_INTERPRETED;
	if (REGS_PC(&w->thread.regs) - w->thread.bias - vm.loop < vm.loop_size)
		return WORK_NONE;
	if (is_collecting(w, state))
		return WORK_GC;
	if (w->tier != TIER_COMPILED && is_in_builtin(w))
		w->tier = TIER_BUILTIN;
	return own_work_running(w);
}

/* Each of these has many paths. In one function the verifier would follow their product. */
__noinline int begin_tick(struct work *w)
{
	return w && sample_begin(w);
}

__noinline int judged_work(struct work *w)
{
	return w ? judge_tick(w) : WORK_NONE;
}

SAMPLER(sample_stack)
{
	if (begin_tick(w))
		sample_frames(w, judged_work(w));
	sample_count(w, false);
}

SAMPLER(sample_opcode)
{
	struct cursor *c = cursor_of(w);
	enum cursor_step step;
	int opcode;

	if (!walk_begin(w, thread_at_tick(w))) {
		lose(LOSS_READ_FAILED, w->weight);
		return;
	}
	step = step_to_function(w);
	if (is_hidden(step)) {
		cut(CUT_NO_GUEST_FRAME, w->weight);
		return;
	}
	opcode = step == CURSOR_FUNCTION ? current_opcode(w) : -1;
	if (opcode < 0) {
		lose(LOSS_READ_FAILED, w->weight);
		return;
	}
	if (settings.by_function)
		cursor_identify(w);
	tally_op(w, LABEL(opcode), c->id, c->offset, c->offset);
}
