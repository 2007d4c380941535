/* Ruby: sampled stacks and opcodes, and the side exits of YJIT and ZJIT. */
#include "bpf/vm/ruby/walk.h"
#include "bpf/vm/ruby/arch/arch.h"
#include "bpf/vm/ruby/operands.h"
#include "bpf/core/own_code.h"
#include "bpf/core/sample.h"

#define MAX_INSTRUCTION_WORDS 5
#define MAX_C_FRAMES 64 /* above the innermost Ruby frame */

static __always_inline const volatile struct ruby_handler *handler(__u64 index)
{
	barrier_var(index);
	return &vm.handlers[index % RUBY_MAX_HANDLERS];
}

/* The index of the last handler that starts at or below a link-time address. It has no branches,
 * so that the verifier follows one path and not one for each handler. */
__noinline int handler_below(__u64 address)
{
	__u64 index = 0;

	for (__u64 step = RUBY_MAX_HANDLERS / 2; step; step /= 2) {
		__u64 below = (vm.handlers[index + step].address - address - 1) >> 63;

		barrier_var(below);
		index += below * step;
	}
	return index;
}

/* An instruction word is the address of its handler. -1 for any other word. */
__noinline int instruction_at(__u64 bias, __u64 pc)
{
	__u64 address = peek_word(pc) - bias;
	int index = handler_below(address);

	return handler(index)->address == address ? index : -1;
}

static __always_inline __u64 op_label(int index)
{
	return index < 0 ? 0 : LABEL(handler(index)->opcode);
}

static __always_inline bool jit_is_on(__u64 bias)
{
	return (vm.yjit_enabled && (__u8)peek_word(bias + vm.yjit_enabled)) ||
	       (vm.zjit_entry && peek_word(bias + vm.zjit_entry));
}

/* A call or a return moves the JIT's register for the frame just before the context's pointer. */
static __always_inline bool has_jit_registers(const struct pt_regs *regs, __u64 ec, __u64 cfp)
{
	return JIT_CONTEXT(regs) == ec &&
	       JIT_FRAME(regs) - cfp + vm.layout.frame.size <= 2ULL * vm.layout.frame.size;
}

/* A helper's time is that of the code which called it. Compiled code is entered by a register. */
static __always_inline enum tier current_tier(struct work *w, __u64 ec)
{
	__u64 bias = w->thread.bias, caller;

	if (REGS_PC(&w->thread.regs) - bias - vm.loop.start < vm.loop.size)
		return TIER_INTERPRETED;
	if (has_jit_registers(&w->thread.regs, ec, cursor_of(w)->cfp))
		return TIER_COMPILED;
	caller = nearest_return(w, bias + vm.loop.start, vm.loop.size, bias + vm.exec.start,
				vm.exec.size);
	if (!caller)
		return TIER_UNKNOWN;
	return call_before(peek_word(caller - 8)) == CALL_BY_REGISTER ? TIER_COMPILED
								      : TIER_INTERPRETED;
}

/* A thread that has let go of the GVL runs on while another collects. */
static __always_inline bool is_collecting(const struct cursor *cursor, __u64 ec)
{
	return cursor->heap && peek_word(cursor->heap + vm.heap.flags) & vm.heap.during_gc &&
	       !peek_word(peek_word(ec + vm.layout.ec.thread_ptr) +
			  vm.layout.blocking_region_buffer);
}

static __always_inline enum own_work judge_tick(struct work *w)
{
	struct cursor *cursor = cursor_of(w);
	__u64 ec = current_context(cursor, &w->thread);

	if (!ec)
		return WORK_NONE;
	if (is_collecting(cursor, ec))
		return WORK_GC;
	if (!jit_is_on(cursor->bias))
		return WORK_NONE;
	w->tier = current_tier(w, ec);
	return own_work_running(w);
}

SAMPLER(ruby_stack)
{
	if (sample_begin(w))
		sample_frames(w, judge_tick(w));
	sample_count(w, false);
}

/* The instruction that ends at the frame's pc, or -1. */
static __always_inline int instruction_before(struct cursor *cursor, __u64 position)
{
	/* clang would close this loop without a jump, which Linux 6.1 refuses. */
#pragma unroll MAX_INSTRUCTION_WORDS
	for (__u64 words = 1; words <= MAX_INSTRUCTION_WORDS; words++) {
		int last = words <= position
				   ? instruction_at(cursor->bias, cursor->frame.pc - words * 8)
				   : -1;

		if (last >= 0 && handler(last)->words == words)
			return last;
	}
	return -1;
}

/* The label of the instruction that the frame just read is running, from its pc; or 0. */
__noinline __u64 op_at_pc(struct work *w, __u32 is_caller)
{
	struct cursor *cursor;
	__u64 position;
	int last;

	if (!w)
		return 0;
	cursor = cursor_of(w);
	position = pc_position(cursor);
	last = instruction_before(cursor, position);
	if (last >= 0 && (!vm.layout.late_pc || is_caller || handler(last)->calls_out ||
			  position == cursor->code.words)) {
		w->instruction = position - handler(last)->words;
		return op_label(last);
	}
	w->instruction = position;
	return op_label(instruction_at(cursor->bias, cursor->frame.pc));
}

/* A handler moves the pc past its instruction, or to its target, at some point of its own. */
static __always_inline __u64 op_in_handler(struct work *w, int running)
{
	struct cursor *cursor = cursor_of(w);
	__u64 position = pc_position(cursor), op = op_label(running);
	bool is_next;
	int last;

	if (!settings.by_place || position > cursor->code.words)
		return op;
	last = instruction_before(cursor, position);
	is_next = op_label(instruction_at(cursor->bias, cursor->frame.pc)) == op;
	if (last >= 0 && op_label(last) == op &&
	    !(is_next && vm.layout.late_pc && !handler(last)->calls_out))
		w->instruction = position - handler(last)->words;
	else if (is_next)
		w->instruction = position;
	return op;
}

struct frame_search {
	struct work *w;
	int kind;
};

static long find_ruby_frame(__u32 index, struct frame_search *search)
{
	search->kind = next_frame(search->w);
	return search->kind != KIND_C && search->kind != KIND_HIDDEN;
}

SAMPLER(ruby_op)
{
	const struct thread_ref *thread = thread_at_tick(w);
	struct frame_search search = { .w = w };
	struct cursor *cursor = cursor_of(w);
	__u64 ec = current_context(cursor, thread), top, pc;
	struct count_key key = { 0 };
	long frames;
	bool has_pc;
	int below;

	if (!cursor_start(cursor, ec))
		return lose(LOSS_READ_FAILED, w->weight);
	top = cursor->cfp;
	frames = bpf_loop(MAX_C_FRAMES, find_ruby_frame, &search, 0);
	if (search.kind != KIND_RUBY && search.kind != KIND_FAILED)
		return cut(CUT_NO_GUEST_FRAME, w->weight);
	if (search.kind == KIND_FAILED || !read_code(w))
		return lose(LOSS_READ_FAILED, w->weight);
	/* Around a jump the pc is no guide, so within a handler the native address decides. */
	pc = REGS_PC(&thread->regs) - thread->bias;
	below = handler_below(pc);
	has_pc = cursor->code.words && pc_position(cursor) <= cursor->code.words;
	w->instruction = NO_INSTRUCTION;
	if (pc - handler(below)->address < handler(below)->size)
		key.op = op_in_handler(w, below);
	else if ((!has_pc || (frames == 1 && has_jit_registers(&thread->regs, ec, top))) &&
		 jit_is_on(thread->bias))
		key.op = LABEL(vm.compiled_op);
	else if (has_pc)
		key.op = op_at_pc(w, frames > 1);
	else /* the frame of a script that is still being parsed */
		return cut(CUT_NO_GUEST_FRAME, w->weight);
	if (settings.by_function) {
		leave_blocks(w);
		key.where = iseq_id(w, false);
	}
	if (!key.op || (settings.by_function && !key.where))
		return lose(LOSS_READ_FAILED, w->weight);
	if (w->instruction == NO_INSTRUCTION && has_pc && key.op != LABEL(vm.compiled_op))
		tally_op(w, key.op, key.where, frame_offset(cursor), NO_INSTRUCTION);
	else
		tally_op(w, key.op, key.where, w->instruction, w->instruction);
}

/* The interpreter takes the same path for code that is not compiled. What tells them apart is the
 * result, the flags of its test, and where the latest call returned to. */
static __always_inline bool returned_undef(const struct thread_ref *thread,
					   const volatile struct ruby_exit_site *site)
{
	__u64 came_from;

	if ((site->tested && !condition_holds(CONDITION_EQUAL, &thread->regs)) ||
	    register_value(thread, site->result) != vm.layout.undef)
		return false;
	came_from = LAST_RETURN_ADDRESS(&thread->regs) - thread->bias;
	for (int i = 0; i < RUBY_SITE_RETURNS; i++)
		if (site->returns[i] == came_from)
			return true;
	return false;
}

PROBE(ruby_exit)
{
	const volatile struct ruby_exit_site *site =
		&vm.sites[site_value(ctx) % RUBY_MAX_EXIT_SITES];
	const struct thread_ref *thread = thread_at_probe(w, ctx, thread_pointer());
	struct cursor *cursor = cursor_of(w);
	struct count_key key = { 0 };

	if (!returned_undef(thread, site))
		return;
	if (!walk_begin(w, thread) || !read_frame(w))
		return lose(LOSS_READ_FAILED, 1);
	/* A frame that YJIT resumed after a throw also ends with Qundef, from a stub that has
	 * pushed the frame's value for the caller. */
	if (site->after_throw && JIT_THROW_SP(&thread->regs) == cursor->frame.sp)
		return;
	/* The pc is at the instruction that the interpreter is about to run. */
	cursor->next_pc = cursor->frame.pc;
	key.op = op_label(instruction_at(thread->bias, cursor->next_pc));
	if (!key.op)
		return lose(LOSS_READ_FAILED, 1);
	key.operands = READS_OPERANDS ? operands_met(w, key.op - 1) : 0;
	stack_begin(w);
	walk_frames(w);
	tally_stack(w, &key, 1);
}
