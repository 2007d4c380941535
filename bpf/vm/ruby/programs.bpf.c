/* Ruby: sampled stacks and opcodes, and the side exits of YJIT and ZJIT. */
#include "bpf/vm/ruby/walk.h"
#include "bpf/core/sample.h"

#define QUNDEF 0x24
#define GENERAL_REGISTERS 16
#define ZERO_FLAG 0x40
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

struct registers {
	__u64 ip, r12, r13;
};

/* A function of its own, because all of pt_regs and a walk do not fit on the BPF stack together. */
__noinline int read_registers(struct registers *kept)
{
	struct pt_regs regs;

	if (!kept || !user_registers(&regs))
		return false;
	*kept = (struct registers){ regs.ip, regs.r12, regs.r13 };
	return true;
}

SAMPLER(ruby_stack)
{
	struct count_key key = { 0 };
	struct registers regs = { 0 };
	__u32 native = 0;

	stack_begin(w);
	if (settings.native && read_registers(&regs))
		native = stack_push(w, regs.ip, FRAME_NATIVE);
	if (walk_begin(walk_of(w), current_context(walk_of(w), shared.bias)) && !push_frames(w))
		return;
	if (w->stack.depth > native || w->stack.end)
		tally_stack(w, &key, 1);
	else
		cut(CUT_NO_GUEST_FRAME, 1);
}

static __always_inline bool jit_is_on(void)
{
	return (vm.yjit_enabled && (__u8)peek_word(shared.bias + vm.yjit_enabled)) ||
	       (vm.zjit_entry && peek_word(shared.bias + vm.zjit_entry));
}

/* Both JITs keep the context in r12 and the frame in r13, and C functions leave those alone or put
 * them back. A call or a return moves r13 just before the context's own pointer. */
static __always_inline bool has_jit_registers(struct registers *regs, __u64 ec, __u64 cfp)
{
	return regs->r12 == ec &&
	       regs->r13 - cfp + vm.layout.frame_size <= 2 * vm.layout.frame_size;
}

/* The instruction that ends at the frame's pc, or -1. */
static __always_inline int instruction_before(struct walk *walk, __u64 position)
{
	/* clang would close this loop without a jump, which Linux 6.1 refuses. */
#pragma unroll MAX_INSTRUCTION_WORDS
	for (__u64 words = 1; words <= MAX_INSTRUCTION_WORDS; words++) {
		int last = words <= position
				   ? instruction_at(walk->bias, walk->frame.pc - words * 8)
				   : -1;

		if (last >= 0 && handler(last)->words == words)
			return last;
	}
	return -1;
}

/* The label of the instruction that the frame just read is running, from its pc; or 0. */
__noinline __u64 op_at_pc(struct work *w, __u32 is_caller)
{
	struct walk *walk;
	__u64 position;
	int last;

	if (!w)
		return 0;
	walk = walk_of(w);
	position = pc_position(walk);
	last = instruction_before(walk, position);
	if (last >= 0 && (!vm.layout.late_pc || is_caller || handler(last)->calls_out ||
			  position == walk->body.words))
		return op_label(last);
	return op_label(instruction_at(walk->bias, walk->frame.pc));
}

struct frame_search {
	struct work *w;
	int kind;
};

static long find_ruby_frame(__u32 index, struct frame_search *search)
{
	search->kind = walk_step(search->w);
	return search->kind == KIND_END || search->kind == KIND_RUBY;
}

SAMPLER(ruby_op)
{
	__u64 ec = current_context(walk_of(w), shared.bias), top, ip;
	struct frame_search search = { .w = w };
	struct walk *walk = walk_of(w);
	struct count_key key = { 0 };
	struct registers regs = { 0 };
	long frames;
	bool has_pc;
	int below;

	if (!walk_begin(walk, ec) || !read_registers(&regs))
		return cut(CUT_NO_GUEST_FRAME, 1);
	top = walk->cfp;
	frames = bpf_loop(MAX_C_FRAMES, find_ruby_frame, &search, 0);
	if (search.kind != KIND_RUBY)
		return walk->failed ? lose(LOSS_READ_FAILED, 1) : cut(CUT_NO_GUEST_FRAME, 1);
	if (!read_body(walk))
		return lose(LOSS_READ_FAILED, 1);
	/* Around a jump the pc is no guide, so within a handler the native address decides. */
	ip = regs.ip - shared.bias;
	below = handler_below(ip);
	has_pc = walk->body.words && pc_position(walk) <= walk->body.words;
	if (ip - handler(below)->address < handler(below)->size)
		key.op = op_label(below);
	else if ((!has_pc || (frames == 1 && has_jit_registers(&regs, ec, top))) && jit_is_on())
		key.op = LABEL(vm.compiled_op);
	else if (has_pc)
		key.op = op_at_pc(w, frames > 1);
	else /* the frame of a script that is still being parsed */
		return cut(CUT_NO_GUEST_FRAME, 1);
	if (settings.by_function) {
		leave_blocks(w);
		key.where = iseq_id(w);
	}
	if (!key.op || (settings.by_function && !key.where))
		return lose(LOSS_READ_FAILED, 1);
	tally(&key, 1);
}

/* Counts an exit at `pc`, the instruction that the interpreter is about to run. */
static __always_inline void count_exit(struct work *w, __u64 pc)
{
	struct count_key key = { .op = op_label(instruction_at(walk_of(w)->bias, pc)) };

	if (!key.op)
		return lose(LOSS_READ_FAILED, 1);
	walk_of(w)->next_pc = pc;
	stack_begin(w);
	if (push_frames(w))
		tally_stack(w, &key, 1);
}

/* The interpreter takes the same path for code that is not compiled. What tells them apart is the
 * result, the flags of its test, and the return address that is still just below the stack. */
static __always_inline bool returned_undef(struct pt_regs *ctx, struct work *w,
					   const volatile struct ruby_exit_site *site)
{
	__u64 *registers = (__u64 *)w->piece.bytes, came_from;

	if (site->tested && !(ctx->flags & ZERO_FLAG))
		return false;
	/* The verifier allows no variable index into ctx. */
	__builtin_memcpy(registers, ctx, GENERAL_REGISTERS * sizeof(__u64));
	if (registers[site->result % GENERAL_REGISTERS] != QUNDEF)
		return false;
	came_from = peek_word(ctx->sp - 8) - site_bias(ctx);
	for (int i = 0; i < RUBY_SITE_RETURNS; i++)
		if (site->returns[i] == came_from)
			return true;
	return false;
}

PROBE(ruby_exit)
{
	const volatile struct ruby_exit_site *site =
		&vm.sites[site_value(ctx) % RUBY_MAX_EXIT_SITES];
	struct walk *walk = walk_of(w);

	if (!returned_undef(ctx, w, site))
		return;
	if (!walk_begin(walk, current_context(walk, site_bias(ctx))) || !read_frame(w))
		return lose(LOSS_READ_FAILED, 1);
	/* A frame that YJIT resumed after a throw also ends with Qundef. That stub pushes the
	 * frame's value for the caller, and leaves the caller's new sp in rcx. */
	if (site->after_throw && ctx->cx == walk->frame.sp)
		return;
	count_exit(w, walk->frame.pc);
}

/* At the entry of a JIT's own recorder, which compiled code calls with the exit's pc. */
PROBE(ruby_recorded_exit)
{
	walk_enter(walk_of(w), site_bias(ctx));
	if (walk_begin(walk_of(w), ctx->r12))
		count_exit(w, ctx->di);
	else
		lose(LOSS_READ_FAILED, 1);
}
