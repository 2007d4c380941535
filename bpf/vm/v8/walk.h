/* Walks V8's frames by their frame pointers. An optimised one stands for each function that is
 * inlined at its place. */
#pragma once

#define SHARES_MACHINE_STACK true

#include "bpf/core/memo.h"
#include "bpf/core/walk.h"
#include "bpf/tls.h"
#include "bpf/vm/v8/code.h"

#define WEAK_BIT 2
#define MAX_FRAME_BYTES (1 << 20)
#define MAX_FRAME_TYPE 64
#define RETURN_WORDS 16	  /* that a builtin with no frame may have pushed */
#define ISOLATE_WORDS 128 /* among which are its pointers into the stack */
#define MAX_STACK_BYTES (16 << 20)

/* A SourcePosition has a flag, and then its offset and its inlining, each plus one. */
static __always_inline void unpack_position(struct walk *walk, __u64 packed)
{
	walk->position = (packed >> 1 & 0x3fffffff) - 1;
	walk->inlining = (packed >> 31 & 0xffff) - 1;
}

/* The function that optimised code was compiled from. */
static __always_inline __u64 outermost_function(__u64 data)
{
	__u64 shared_info = element(data, vm.layout.shared_index);

	return vm.layout.wrapper_shared ? field(shared_info, vm.layout.wrapper_shared)
					: shared_info;
}

/* An inlining is the position of its call, then its function's place among the literals. */
static __always_inline enum step take_inlined(struct work *w, struct walk *walk)
{
	__u64 data = walk->data, shared_info;
	__s32 position = walk->position, literal = -1;

	if (walk->inlining >= 0) {
		__u64 inlinings = element(data, vm.layout.inlinings_index);

		literal = element(inlinings, 2ULL * walk->inlining + 1);
		unpack_position(walk, element(inlinings, 2ULL * walk->inlining));
	} else {
		walk->data = 0;
	}
	shared_info =
		literal >= 0 ? element(element(data, vm.layout.literals_index), literal) & ~WEAK_BIT
			     : outermost_function(data);
	return take_function(w, shared_info, position) ? STEP_FRAME : STEP_FAILED;
}

/* Makes the functions at `pc` in the optimised code just found the next to come. */
static __always_inline void enter_optimised(struct work *w, struct walk *walk, __u64 pc)
{
	w->tier = w->tier ?: TIER_COMPILED;
	walk->data = field(walk->code, vm.layout.code_data);
	unpack_position(walk, position_at(w, field(walk->code, vm.layout.code_positions),
					  pc - walk->start));
}

/* Sets the walk's position in a JavaScript frame; and its data, if that is an optimised one. The
 * interpreter saves its offset only before a call. */
__noinline int place_frame(struct work *w, __u64 fp, __u64 pc, __u64 shared_info)
{
	__u64 bytecode = peek_word(fp + vm.layout.frame_bytecode),
	      offset = peek_word(fp + vm.layout.frame_offset), data;
	bool is_first;
	struct walk *walk;

	if (!w)
		return 0;
	walk = walk_of(w);
	data = find_any_code(w, pc) ? field(walk->code, vm.layout.code_data) : 0;
	walk->position = NO_POSITION;
	if (data && data != bytecode && outermost_function(data) == shared_info) {
		enter_optimised(w, walk, pc);
		return 0;
	}
	if (fp + vm.layout.frame_offset < walk->sp || type_of(bytecode) != vm.layout.bytecode_type)
		return 0;
	is_first = !w->tier;
	if (is_first) {
		w->tier = data == bytecode ? TIER_COMPILED : TIER_INTERPRETED;
		walk->instruction = 0;
	}
	if (data == bytecode && vm.bytecode_sizes[0][0])
		offset = baseline_offset(w, bytecode, pc);
	else if (data == bytecode || offset & 1)
		return 0;
	else if (walk->is_innermost && INTERPRETER_BYTECODE(&w->thread.regs) == bytecode)
		offset = INTERPRETER_OFFSET(&w->thread.regs) - (vm.layout.bytecode_data - 1);
	else
		offset = small_integer(offset) - (vm.layout.bytecode_data - 1);
	if (offset >= (__u32)small_integer(field(bytecode, vm.layout.array_length)))
		return 0;
	unpack_position(walk,
			position_at(w, field(bytecode, vm.layout.bytecode_positions), offset));
	if (is_first) {
		w->instruction = offset;
		walk->instruction = bytecode - 1 + vm.layout.bytecode_data + offset;
	}
	return 0;
}

/* The SharedFunctionInfo of a JavaScript frame, or 0 if what is at `fp` is none. */
__noinline __u64 function_of_frame(__u64 fp, __u64 sp)
{
	__u32 context = type_of(peek_word(fp + vm.layout.frame_marker));
	__u64 shared_info =
		field(peek_word(fp + vm.layout.frame_function), vm.layout.function_shared);

	if (fp - FRAME_FIXED_BYTES < sp || context < vm.layout.first_context_type ||
	    context > vm.layout.last_context_type)
		return 0;
	return type_of(shared_info) == vm.layout.shared_type ? shared_info : 0;
}

static __always_inline bool lies_above(__u64 outer, __u64 inner)
{
	return outer % 8 == 0 && outer - inner - 1 < MAX_FRAME_BYTES;
}

/* One read takes the words about a frame pointer. They last until w->piece is used again. */
static __always_inline void read_head(struct work *w, __u64 fp)
{
	bpf_probe_read_user(w->piece.bytes, FRAME_HEAD_WORDS * 8, (void *)(fp - FRAME_HEAD_BELOW));
}

static __always_inline __u64 head_word(struct work *w, __s32 offset)
{
	return ((__u64 *)w->piece.bytes)[(__u32)(offset + FRAME_HEAD_BELOW) / 8 % FRAME_HEAD_WORDS];
}

/* The interpreter's frames all return to one address, and hold their place as a small integer. */
static __always_inline bool recall_frame(struct work *w, __u64 pc)
{
	__u64 shared_info =
		field(head_word(w, vm.layout.frame_function), vm.layout.function_shared);
	__u64 offset = head_word(w, vm.layout.frame_offset), question = mix(pc, shared_info);

	if (!(__u32)offset)
		question = mix(question + offset, head_word(w, vm.layout.frame_bytecode));
	return memo_recall(w, question);
}

/* A JavaScript frame has its context where any other has its type, times two. */
static __always_inline enum step take_frame(struct work *w, struct walk *walk)
{
	__u64 fp = walk->fp, pc = walk->pc, marker = head_word(w, vm.layout.frame_marker);
	__u64 outer = head_word(w, 0), return_address = CODE_ADDRESS(head_word(w, FRAME_RETURN));
	bool is_known = marker & 1 && w->memo.age && !walk->in_native && recall_frame(w, pc);
	__u64 shared_info = marker & 1 && !is_known ? function_of_frame(fp, walk->sp) : 0;
	bool entry = !walk->in_native && (marker == 2ULL * vm.layout.entry_frame ||
					  marker == 2ULL * vm.layout.construct_entry_frame);

	if (shared_info) {
		walk->in_native = false;
		place_frame(w, fp, pc, shared_info);
	}
	if (entry)
		unwind_past(w, fp);
	walk->is_innermost = false;
	walk->pc = return_address - 1;
	walk->fp = entry ? peek_word(fp + FRAME_OUTER_EXIT) : outer;
	if (walk->in_native && !lies_above(walk->fp, fp))
		return STEP_END;
	if (walk->fp <= fp && !(entry && !walk->fp))
		return STEP_FAILED;
	if (is_known)
		return STEP_HIDDEN;
	if (!shared_info)
		return entry				? STEP_NATIVE_BOUNDARY
		       : marker & 1 && !walk->in_native ? STEP_FAILED
							: STEP_HIDDEN;
	if (walk->data)
		return STEP_HIDDEN;
	return take_function(w, shared_info, walk->position) ? STEP_FRAME : STEP_FAILED;
}

static __always_inline enum step walk_step(struct work *w)
{
	struct walk *walk = walk_of(w);

	if (walk->data)
		return take_inlined(w, walk);
	memo_settle(w);
	if (!walk->fp)
		return STEP_END;
	read_head(w, walk->fp);
	return take_frame(w, walk);
}

static long find_return(__u32 index, struct work **context)
{
	struct work *w = *context;
	struct walk *walk = walk_of(w);
	bool is_link = HAS_LINK_REGISTER && !index;
	__u64 at = walk->sp + (index - HAS_LINK_REGISTER) * 8ULL;
	__u64 address = is_link ? REGS_LINK(&w->thread.regs) : peek_return(at);

	if (!is_link && at >= walk->fp)
		return 1;
	if (!call_before(peek_word(address - 8)) || !find_any_code(w, address - 1))
		return 0;
	walk->pc = address - 1;
	return 1;
}

static __always_inline void walk_reset(struct walk *walk, const struct thread_ref *thread)
{
	walk->fp = REGS_FRAME(&thread->regs);
	walk->pc = REGS_PC(&thread->regs);
	walk->sp = REGS_STACK(&thread->regs);
	walk->data = walk->is_innermost = walk->in_native = 0;
}

/* While C++ runs, the isolate points to the frame by which it was called: one with a type, and
 * below that a stack pointer. The stack itself would not tell, as it also holds frames that have
 * ended. */
static long find_exit_frame(__u32 index, struct work **context)
{
	struct work *w = *context;
	struct walk *walk = walk_of(w);
	__u64 fp = ((__u64 *)w->piece.bytes)[index % ISOLATE_WORDS], marker, sp;

	if (fp % 8 || fp - walk->sp >= MAX_STACK_BYTES)
		return 0;
	walk->in_native = true;
	marker = peek_word(fp + vm.layout.frame_marker);
	sp = peek_word(fp + vm.layout.frame_function);
	if (marker % 2 || marker / 2 - 1 >= MAX_FRAME_TYPE || sp < walk->sp || sp >= fp ||
	    !lies_above(peek_word(fp), fp))
		return 0;
	walk->fp = fp;
	walk->pc = walk->in_native = 0;
	return 1;
}

/* What is running may have no frame, or half of one. Optimised code is then known by its address.
 */
static __always_inline bool walk_begin(struct work *w, const struct thread_ref *thread)
{
	struct walk *walk = walk_of(w);
	struct work *context = w;
	__u64 isolate = tls_read(&vm.isolate, thread), data, shared_info, framed;

	walk_reset(walk, thread);
	if (isolate && bpf_probe_read_user(w->piece.bytes, ISOLATE_WORDS * 8, (void *)isolate))
		return false;
	if (isolate)
		bpf_loop(ISOLATE_WORDS, find_exit_frame, &context, 0);
	if (!ONCE(walk->pc))
		return true;
	if (!ONCE(walk->in_native) || !lies_above(walk->fp, walk->sp - 8)) {
		walk->fp = 0;
		return true;
	}
	walk->is_innermost = true;
	framed = function_of_frame(walk->fp, walk->sp);
	data = find_any_code(w, walk->pc) ? field(walk->code, vm.layout.code_data) : 0;
	shared_info = outermost_function(data);
	if (framed &&
	    (shared_info == framed || data == peek_word(walk->fp + vm.layout.frame_bytecode)))
		return true;
	if (type_of(shared_info) == vm.layout.shared_type)
		enter_optimised(w, walk, walk->pc);
	walk->pc = 0;
	if (framed)
		bpf_loop(RETURN_WORDS, find_return, &context, 0);
	return true;
}
