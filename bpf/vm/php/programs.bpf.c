/* PHP: sampled stacks and opcodes, and the trace exits of its JIT. */
#include "bpf/vm/php/walk.h"
#include "bpf/core/sample.h"

#define VM_SHARED 8
#define ZEND_RETURN 62
#define ZEND_ACC_CLOSURE (1 << 22)
#define EXIT_HAS_CODE 3 /* compiled to a side trace, or blacklisted */

struct vm_area_struct {
	unsigned long vm_flags;
} __attribute__((preserve_access_index));

static long note_mapping(struct task_struct *task, struct vm_area_struct *area, __u32 *is_shared)
{
	*is_shared = (area->vm_flags & VM_SHARED) != 0;
	return 0;
}

/* The JIT's buffer is the only code in shared memory. Finding it so needs no symbol of OPcache. */
static __always_inline bool is_jit_code(__u64 ip)
{
	__u32 is_shared = 0;

	if (ip - (shared.bias + vm.text) >= vm.text_size)
		bpf_find_vma(bpf_get_current_task_btf(), ip, note_mapping, &is_shared, 0);
	return is_shared;
}

/* A function that returns leaves the chain before its variables are freed. That time is its
 * RETURN's, not the call's. Closures and files are left out: their code is freed there too. */
static __always_inline void adopt_returning_frame(struct walk *walk, __u64 frame)
{
	if (frame != walk->next && peek(&walk->frame, frame) &&
	    walk->frame.previous == walk->next && read_function(walk) && !is_builtin(walk) &&
	    walk->function.head.name && !(walk->function.head.flags & ZEND_ACC_CLOSURE) &&
	    is_own_opline(walk, walk->running) && peek(&walk->op, walk->running) &&
	    walk->op.opcode == ZEND_RETURN)
		walk->next = frame;
}

/* Starts a walk at the interrupted code. False, with the sample accounted for, if there is none. */
static __always_inline bool sample_begin(struct work *w, struct pt_regs *regs)
{
	__u64 ids = bpf_get_current_pid_tgid();
	struct walk *walk = walk_of(w);

	/* The globals are the main thread's; any other thread is a library's. They are on a page
	 * that cannot be read until PHP has started. */
	if (ids >> 32 != (__u32)ids || !walk_begin(w, shared.bias) || !walk->next) {
		cut(CUT_NO_GUEST_FRAME, 1);
		return false;
	}
	if (!user_registers(regs)) {
		lose(LOSS_READ_FAILED, 1);
		return false;
	}
	walk->in_jit_code = is_jit_code(regs->ip);
	if (vm.registers && !walk->in_jit_code) {
		walk->running = regs->r15;
		adopt_returning_frame(walk, regs->r14);
	}
	return true;
}

SAMPLER(sample_stack)
{
	struct count_key key = { 0 };
	struct pt_regs regs;

	if (!sample_begin(w, &regs))
		return;
	stack_begin(w);
	if (settings.native)
		stack_push(w, regs.ip, FRAME_NATIVE);
	if (!walk_stack(w))
		lose(LOSS_READ_FAILED, 1);
	else if (!walk_of(w)->frames && walk_of(w)->state == WALK_DONE &&
		 w->stack.depth < settings.depth)
		cut(CUT_NO_GUEST_FRAME, 1);
	else
		tally_stack(w, &key, 1);
}

/* Stops at the innermost frame of PHP code: a builtin's time is that of the opcode that called it.
 */
static long find_php_frame(__u32 index, struct work **w)
{
	struct walk *walk = walk_of(*w);

	if (next_frame(*w) && !is_builtin(walk))
		walk->frames = 1;
	return walk->frames || walk->state != WALK_GOING;
}

SAMPLER(sample_op)
{
	struct count_key key = { .op = LABEL(vm.opcodes + PHP_UNKNOWN_OP) };
	struct walk *walk = walk_of(w);
	struct work *context = w;
	struct pt_regs regs;

	if (!sample_begin(w, &regs))
		return;
	bpf_loop(MAX_HIDDEN_FRAMES, find_php_frame, &context, 0);
	if (!walk->frames) {
		if (walk->state == WALK_DONE)
			cut(CUT_NO_GUEST_FRAME, 1);
		else
			lose(LOSS_READ_FAILED, 1);
		return;
	}
	if (walk->in_jit_code)
		key.op = LABEL(vm.opcodes + PHP_JIT_CODE);
	else if (read_op(w) && walk->op.opcode < vm.opcodes)
		key.op = LABEL(walk->op.opcode);
	if (settings.by_function)
		key.where = function_id(w);
	tally(&key, 1);
}

/* The running trace's zend_jit_trace_exit_info number `exit`, or 0. */
static __always_inline __u64 find_exit(struct walk *walk, __u64 bias, __u32 exit)
{
	__u64 traces = peek_word(bias + vm.jit_traces), exits;
	__u32 trace;

	if (!traces || !peek(&trace, walk->globals + vm.jit.trace_number))
		return 0;
	exits = peek_word(traces + (__u64)trace * vm.jit.trace_size + vm.jit.trace_exits);
	return exits ? exits + (__u64)exit * vm.jit.exit_size : 0;
}

/* The JIT neither counts nor logs an exit that serves an interrupt, that comes while it records
 * another trace, or that has code of its own already. */
static __always_inline bool is_incidental(struct walk *walk, __u64 bias, __u32 flags)
{
	return (__u8)peek_word(walk->globals + vm.jit.interrupt) ||
	       (__u8)peek_word(bias + vm.jit_globals + vm.jit.recording) || (flags & EXIT_HAS_CODE);
}

/* At the start of zend_jit_trace_exit(exit_num, registers). */
PROBE(on_trace_exit)
{
	struct walk *walk = walk_of(w);
	struct count_key key = { 0 };
	__u64 bias = site_bias(ctx), exit, opline;
	__u32 flags;

	if (!walk_begin(w, bias) || !(exit = find_exit(walk, bias, ctx->di)) ||
	    !peek(&flags, exit + vm.jit.exit_flags)) {
		lose(LOSS_READ_FAILED, 1);
		return;
	}
	if (is_incidental(walk, bias, flags)) {
		cut(CUT_INCIDENTAL_EXIT, 1);
		return;
	}
	/* An exit with no opline of its own resumes at the one that the frame has just saved. */
	walk->running = opline = peek_word(exit);
	stack_begin(w);
	if (!walk_stack(w) || !walk->first_opline || (opline && opline != walk->first_opline) ||
	    walk->first_opcode >= vm.opcodes) {
		lose(LOSS_READ_FAILED, 1);
		return;
	}
	key.op = LABEL(walk->first_opcode);
	tally_stack(w, &key, 1);
}
