/* Walks the Zend engine's chain of frames, and gives those that PHP's own backtrace would. */
#pragma once

#include "bpf/core/walk.h"
#include "bpf/vm/php/arch/arch.h"
#include "bpf/vm/php/function.h"

#define MAX_SHARED_DELEGATION 256
#define MAX_FRAMELESS_ARGUMENTS 3

static __always_inline bool is_own_opline(struct php_walk *walk, __u64 opline)
{
	__u64 offset = opline - field(walk, function, __u64, opcodes);

	return offset % vm.layout.op.size == 0 &&
	       offset / vm.layout.op.size < field(walk, function, __u32, last);
}

/* Reads the frame's instruction into walk->op. A frame saves its opline only before something that
 * may need it, so the innermost one's is newer in the register, unless C code has borrowed that. */
__noinline int read_op(struct work *w)
{
	struct php_walk *walk;
	__u64 opline;

	if (!w)
		return false;
	walk = walk_of(w);
	if (is_own_opline(walk, walk->running))
		field(walk, frame, __u64, opline) = walk->running;
	else if (walk->outermost && vm.waits_past_yield)
		field(walk, frame, __u64, opline) -= vm.layout.op.size;
	opline = field(walk, frame, __u64, opline);
	if (!read_opline(walk, opline))
		return false;
	/* While it handles an exception, a frame runs an opline that belongs to no function. */
	if (opline - (walk->globals + vm.layout.globals.exception_op) <
	    (__u64)vm.layout.exception_ops * vm.layout.op.size) {
		opline = peek_word(walk->globals + vm.layout.globals.opline_before_exception);
		return !is_own_opline(walk, opline) ||
		       peek(&field(walk, op, __u32, lineno), opline + vm.layout.op.lineno);
	}
	return is_own_opline(walk, opline);
}

/* The generator that yields from walk->generator, on the way to walk->outermost; or 0. */
__noinline __u64 delegating_generator(struct work *w)
{
	struct php_walk *walk;
	__u32 children;

	if (!w)
		return 0;
	walk = walk_of(w);
	if (!peek(&children, walk->generator + vm.layout.generator.children))
		return 0;
	if (children == 1)
		return peek_word(walk->generator + vm.layout.generator.single);
	walk->searched = walk->outermost;
	for (int i = 0; i < MAX_SHARED_DELEGATION; i++) {
		__u64 parent = peek_word(ONCE(walk->searched) + vm.layout.generator.parent);

		if (parent == walk->generator)
			return walk->searched;
		if (!parent)
			break;
		walk->searched = parent;
	}
	return 0;
}

static __always_inline bool is_called_from_c(struct php_walk *walk)
{
	return (field(walk, frame, __u32, call_info) &
		(vm.layout.call_top | vm.layout.call_generator)) == vm.layout.call_top;
}

/* Reads the next frame outwards, and its function; gives an enum step. Generators that wait in
 * `yield from` are not in the chain: one placeholder with no function, inside the outermost of
 * them, stands for them all. While the engine switches generators or fibers, the chain ends early
 * for a moment. */
__noinline int next_frame(struct work *w)
{
	struct php_walk *walk;

	if (!w)
		return STEP_FAILED;
	walk = walk_of(w);
	if (walk->outermost && walk->generator == walk->outermost)
		walk->outermost = 0;
	if (!walk->outermost && !walk->next) {
		walk->ended_early = walk->frames && !walk->at_bottom;
		return walk->ended_early ? STEP_FAILED : STEP_END;
	}
	walk->at_bottom = false;
	if (walk->outermost) {
		walk->generator = delegating_generator(w);
		if (!read_frame(walk,
				peek_word(walk->generator + vm.layout.generator.execute_data)))
			return STEP_FAILED;
	} else {
		if (!read_frame(walk, walk->next))
			return STEP_FAILED;
		walk->next = field(walk, frame, __u64, prev_execute_data);
		if (!field(walk, frame, __u64, func)) {
			__u64 owner = field(walk, frame, __u64, This);

			if (walk->generator &&
			    owner == walk->address - vm.layout.generator.execute_fake)
				walk->outermost = owner;
			return STEP_HIDDEN;
		}
		/* In a generator's frame this is the generator. */
		walk->generator = field(walk, frame, __u64, return_value);
	}
	if (!read_function(walk, field(walk, frame, __u64, func)))
		return STEP_FAILED;
	if (is_builtin(walk) && !is_named(walk)) /* the bottom of a fiber */
		return STEP_HIDDEN;
	walk->at_bottom = is_called_from_c(walk);
	return STEP_FRAME;
}

/* A function that returns leaves the chain before its variables are freed. That time is its
 * RETURN's, not the call's. Closures and files are left out: their code is freed there too. */
static __always_inline void adopt_returning_frame(struct php_walk *walk, __u64 frame)
{
	if (frame != walk->next && read_frame(walk, frame) &&
	    field(walk, frame, __u64, prev_execute_data) == walk->next &&
	    read_function(walk, field(walk, frame, __u64, func)) && !is_builtin(walk) &&
	    is_named(walk) && !(field(walk, function, __u32, fn_flags) & vm.layout.acc_closure) &&
	    is_own_opline(walk, walk->running) && read_opline(walk, walk->running) &&
	    field(walk, op, __u8, opcode) == vm.opcodes.returns)
		walk->next = frame;
}

/* Starts at the frame that the engine has saved, whatever the registers hold. */
static __always_inline bool walk_begin_saved(struct work *w, const struct thread_ref *thread)
{
	struct php_walk *walk = walk_of(w);

	walk_reset(walk, thread);
	return walk->globals &&
	       peek(&walk->next, walk->globals + vm.layout.globals.current_execute_data);
}

static __always_inline bool walk_begin(struct work *w, const struct thread_ref *thread)
{
	bool is_main = thread->id >> 32 == (__u32)thread->id;
	struct php_walk *walk = walk_of(w);

	/* The globals are on a page that cannot be read until PHP has started. Unless each thread
	 * has its own, they are the main thread's, and any other thread is a library's. */
	if (!walk_begin_saved(w, thread) || (vm.resources.kind == TLS_NONE && !is_main))
		walk->next = 0;
	walk->in_jit_code = REGS_PC(&thread->regs) - vm.jit_buffer < vm.jit_buffer_size;
	if (walk->next && vm.registers && !walk->in_jit_code) {
		walk->running = PHP_OPLINE(&thread->regs);
		adopt_returning_frame(walk, PHP_FRAME(&thread->regs));
	}
	return true;
}

/* Whether an operand holds a value. One that is unset or already freed has type 0. */
static __always_inline bool is_defined(struct php_walk *walk, __u8 type, __u32 offset)
{
	return type == vm.layout.is_const ||
	       (__u8)peek_word(walk->address + offset + vm.layout.zval_type);
}

/* Since PHP 8.4 an instruction calls some builtins without a frame. This gives the one that the
 * frame's instruction is in, or 0. As for PHP's own backtrace, it is only while its arguments are
 * there: before and after, the instruction may run an error handler or a destructor. */
__noinline __u64 frameless_callee(struct work *w)
{
	struct php_walk *walk;
	__u64 arguments, index, extra;

	if (!w)
		return 0;
	walk = walk_of(w);
	arguments = (__u64)field(walk, op, __u8, opcode) - vm.opcodes.frameless;
	index = field(walk, op, __u32, extended_value);
	extra = field(walk, frame, __u64, opline) + vm.layout.op.size;
	if (arguments > MAX_FRAMELESS_ARGUMENTS ||
	    (arguments >= 1 &&
	     !is_defined(walk, field(walk, op, __u8, op1_type), field(walk, op, __u32, op1))) ||
	    (arguments >= 2 &&
	     !is_defined(walk, field(walk, op, __u8, op2_type), field(walk, op, __u32, op2))) ||
	    (arguments == 3 && !is_defined(walk, peek_word(extra + vm.layout.op.op1_type),
					   peek_word(extra + vm.layout.op.op1))))
		return 0;
	return peek_word(peek_word(walk->bias + vm.frameless_functions) + index * 8);
}

static __always_inline enum step walk_step(struct work *w)
{
	struct php_walk *walk = walk_of(w);
	__u64 inner = walk->frames ? walk->last_function : 0, callee = 0;
	enum step step;
	__u32 line = 0;

	if (walk->held.code) {
		w->frame = walk->held;
		walk->held.code = 0;
		return STEP_FRAME;
	}
	if (settings.native && walk->boundary_is_due) {
		walk->boundary_is_due = false;
		return STEP_NATIVE_BOUNDARY;
	}
	step = next_frame(w);
	if (step != STEP_FRAME)
		return step;
	walk->boundary_is_due = !is_builtin(walk) && !walk->outermost &&
				field(walk, frame, __u32, call_info) & vm.layout.call_top;
	if (!is_builtin(walk) && !(walk->in_jit_code && !walk->frames) && read_op(w)) {
		line = field(walk, op, __u32, lineno);
		if (!walk->frames)
			walk->first_op = LABEL(field(walk, op, __u8, opcode));
		if (vm.frameless_functions && !walk->resumes)
			callee = frameless_callee(w);
	}
	walk->running = walk->resumes = 0;
	walk->frames++;
	w->frame = (struct raw_frame){ function_id(w), line };
	/* Under an observer, such as a profiling extension, the callee has a frame after all. */
	if (!callee || callee == inner)
		return STEP_FRAME;
	if (!read_function(walk, callee) || !is_builtin(walk) || !is_named(walk))
		return STEP_FAILED;
	walk->held = w->frame;
	w->frame = (struct raw_frame){ function_id(w), 0 };
	return STEP_FRAME;
}
