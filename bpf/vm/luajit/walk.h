/* Walks the frames of the state that a thread runs in LuaJIT, from the interpreter, a helper or a
 * trace. A frame's offset is its line. */
#pragma once

#include "bpf/vm/luajit/naming.h"

#define CFRAME_FLAGS 3
#define HELPER_STACK_WORDS 128
#define MAX_SEARCHED_TRACES 2048
#define TRACE_COUNT_AFTER 12 /* bytes from jit_State.trace to sizetrace */
#define MAX_SNAPSHOTS 1024
#define SNAPSHOT_BASE_BITS 8 /* a snapshot ends with its pc, shifted, and its base */

static __always_inline struct search *search_of(struct work *w)
{
	return &walk_of(w)->search;
}

/* Where on the stack the VM was entered for a state; 0 if it does not run. */
static __always_inline __u64 cframe_of(__u64 state)
{
	return peek_word(state + vm.layout.state.cframe) & ~(__u64)CFRAME_FLAGS;
}

/* Any state leads to the current one. That is stale once lua_resume() has returned to C. */
static __always_inline void search_consider(struct work *w, __u64 state)
{
	__u64 global, current;

	if (peek_u8(state + vm.layout.state.gct) != vm.layout.thread_type)
		return;
	global = peek_word(state + vm.layout.state.glref);
	current = peek_word(global + vm.global.cur_L);
	if (!global || peek_word(current + vm.layout.state.glref) != global)
		return;
	if (is_on_own_stack(w, cframe_of(current)))
		search_found(search_of(w), current, 0);
	else if (is_on_own_stack(w, cframe_of(state)))
		search_found(search_of(w), state, cframe_of(state));
}

static __always_inline void walk_enter(struct walk *walk, __u64 state)
{
	walk->state = state;
	walk->global = peek_word(state + vm.layout.state.glref);
	walk->stack = peek_word(state + vm.layout.state.stack);
	walk->stack_end = peek_word(state + vm.layout.state.maxstack);
	walk->trace_base = walk->entry_count = walk->sources.address = walk->sources.hash = 0;
	walk->caller_step = STEP_FRAME;
}

static __always_inline __u64 trace_numbered(const struct walk *walk, __u32 number)
{
	return peek_word(peek_word(walk->global + vm.global.traces) + number * SLOT);
}

/* Starts where the interpreter would go on if the trace were left by that snapshot. */
__noinline int begin_at_snapshot(struct work *w, __u64 trace, __u64 number)
{
	__u64 snapshot = peek_word(trace + vm.layout.trace.snap) + number * vm.layout.snapshot.size;
	struct walk *walk;
	__u64 end;

	if (!w || number >= peek_u16(trace + vm.layout.trace.nsnap))
		return false;
	walk = walk_of(w);
	walk->ir = peek_word(trace + vm.layout.trace.ir);
	walk->entries = peek_word(trace + vm.layout.trace.snapmap) +
			peek_u32(snapshot + vm.layout.snapshot.mapofs) * sizeof(__u32);
	walk->entry_count = peek_u8(snapshot + vm.layout.snapshot.nent);
	end = peek_word(walk->entries + walk->entry_count * sizeof(__u32));
	return end && read_frame(w, walk->trace_base + (__u8)end * SLOT,
				 (end >> SNAPSHOT_BASE_BITS) + INSTRUCTION_BYTES);
}

/* With walk->at and walk->pc as a trace's code and its size: the offset in it that the thread is
 * at, or that a helper will return to. */
static long find_trace_offset(__u32 index, struct work **context)
{
	const struct pt_regs *regs = &(*context)->thread.regs;
	struct walk *walk = walk_of(*context);
	__u64 address =
		!index ? REGS_PC(regs)
		: HAS_LINK_REGISTER && index == 1
			? REGS_LINK(regs) - 1
			: peek_return(REGS_STACK(regs) + (index - 1 - HAS_LINK_REGISTER) * SLOT) -
				  1;

	if (address - walk->at >= walk->pc)
		return 0;
	walk->start = (address - walk->at) / LUAJIT_CODE_UNIT;
	return 1;
}

/* With walk->at as the trace's snapshots: the last whose code starts at or before that offset. */
static long find_snapshot(__u32 index, struct work **context)
{
	struct walk *walk = walk_of(*context);

	if (peek_u16(walk->at + (__u64)index * vm.layout.snapshot.size + vm.layout.snapshot.mcofs) >
	    walk->start)
		return 1;
	walk->slot = index;
	return 0;
}

/* With walk->found as 0: the number of the trace whose code runs, or has called what does. */
static long find_trace(__u32 index, struct work **context)
{
	const struct pt_regs *regs = &(*context)->thread.regs;
	struct walk *walk = walk_of(*context);
	__u64 trace = trace_numbered(walk, index),
	      start = trace ? peek_word(trace + vm.layout.trace.mcode) : 0;
	__u32 size = start ? peek_u32(trace + vm.layout.trace.szmcode) : 0;

	if (REGS_LINK(regs) - start < size || REGS_PC(regs) - start < size)
		walk->found = index;
	return REGS_PC(regs) - start < size;
}

static __always_inline __s32 running_trace(struct work *w)
{
	struct walk *walk = walk_of(w);
	struct work *context = w;
	__u32 count;

	if (LUAJIT_NUMBERS_TRACES)
		return (__s32)peek_u32(walk->global + vm.global.vmstate);
	count = peek_u32(walk->global + vm.global.traces + TRACE_COUNT_AFTER);
	walk->found = 0;
	bpf_loop(count < MAX_SEARCHED_TRACES ? count : MAX_SEARCHED_TRACES, find_trace, &context,
		 0);
	return (__s32)ONCE(walk->found);
}

static __always_inline bool begin_in_trace(struct work *w)
{
	struct walk *walk = walk_of(w);
	__s32 number = running_trace(w);
	__u64 trace = number > 0 ? trace_numbered(walk, number) : 0;
	__u32 snapshots = peek_u16(trace + vm.layout.trace.nsnap);
	struct work *context = w;

	walk->at = peek_word(trace + vm.layout.trace.mcode);
	walk->pc = peek_u32(trace + vm.layout.trace.szmcode);
	walk->start = NO_PC;
	if (trace)
		bpf_loop(HELPER_STACK_WORDS, find_trace_offset, &context, 0);
	if (walk->start != NO_PC) {
		walk->at = peek_word(trace + vm.layout.trace.snap);
		walk->slot = 0;
		bpf_loop(snapshots % MAX_SNAPSHOTS, find_snapshot, &context, 0);
		if (begin_at_snapshot(w, trace, walk->slot))
			return true;
	}
	/* Between two traces, or in the collector, only the trace's own frame is known. */
	walk->entry_count = 0;
	return code_in_frame(walk, walk->trace_base) && read_frame(w, walk->trace_base, 0);
}

/* While a call begins or ends, the base is still the callee's and the pc already the caller's. A
 * builtin's pc is its own or its caller's. */
static __always_inline bool begin_at_registers(struct work *w, __u64 base, __u64 next)
{
	struct walk *walk = walk_of(w);

	return read_frame(w, base, next) ||
	       (read_frame(w, base, 0) && !walk->caller.proto &&
		(next == peek_word(LINK_OF(base)) ||
		 next == walk->caller.identity + INSTRUCTION_BYTES)) ||
	       read_frame(w, base_of_caller(base, next), next);
}

static long find_light_call(__u32 index, struct work **context)
{
	struct walk *walk = walk_of(*context);

	return walk->found = vm.light_calls[index % LUAJIT_HELPER_CALLS] == walk->at;
}

/* The helper has RB in its register still, or else has pushed it, as it may have the pc. */
static long find_pushed_base(__u32 index, struct work **context)
{
	struct work *w = *context;
	struct walk *walk = walk_of(w);
	__u64 slot = LUAJIT_RETURN_SLOT(cframe_of(walk->state)) - index * SLOT;
	__u64 base = index ? peek_word(slot) : LUAJIT_RB(&w->thread.regs);

	if (slot < REGS_STACK(&w->thread.regs))
		return 1;
	if (!code_in_frame(walk, base) ||
	    !(read_frame(w, base, LUAJIT_PC(&w->thread.regs)) ||
	      read_frame(w, base, peek_word(slot + LUAJIT_SAVED_PC_SLOTS * SLOT)) ||
	      (!LUAJIT_KEEPS_REGISTERS && read_frame(w, base, 0))))
		return 0;
	walk->caller_step = STEP_FRAME;
	return 1;
}

static __always_inline bool begin_in_helper(struct work *w)
{
	struct walk *walk = walk_of(w);
	__u64 cframe = cframe_of(walk->state), base = peek_word(walk->state + vm.layout.state.base);
	struct work *context = w;

	walk->found = LUAJIT_KEEPS_REGISTERS;
	if (!LUAJIT_KEEPS_REGISTERS) {
		walk->at = peek_word(LUAJIT_RETURN_SLOT(cframe)) - w->thread.bias - vm.interpreter;
		bpf_loop(LUAJIT_HELPER_CALLS, find_light_call, &context, 0);
	}
	if (walk->found) {
		walk->caller_step = STEP_FAILED;
		bpf_loop(HELPER_STACK_WORDS, find_pushed_base, &context, 0);
		if (!LUAJIT_KEEPS_REGISTERS || ONCE(walk->caller_step) == STEP_FRAME)
			return true;
		walk->caller_step = STEP_FRAME;
	}
	if (FUNCTION_OF(base) == walk->stack) {
		walk->caller_step = STEP_END;
	} else if (!read_frame(w, base, peek_word(cframe + vm.layout.cframe_pc))) {
		return read_frame(w, base, 0);
	}
	return true;
}

static __always_inline bool walk_begin(struct work *w, const struct thread_ref *thread)
{
	const struct pt_regs *regs = &thread->regs;
	struct walk *walk = walk_of(w);
	__u64 state = search_state(w);

	walk->caller_step = STEP_END;
	walk->trace_base = walk->boundary_is_due = 0;
	if (!state)
		return true;
	walk_enter(walk, state);
	walk->trace_base = peek_word(walk->global + vm.global.jit_base);
	if (walk->trace_base)
		return begin_in_trace(w);
	if (REGS_PC(regs) - thread->bias - vm.interpreter >= vm.interpreter_size)
		return begin_in_helper(w);
	/* Around a call out of the interpreter, the base is in RB or in the state. */
	return begin_at_registers(w, LUAJIT_BASE(regs), LUAJIT_PC(regs)) ||
	       begin_at_registers(w, LUAJIT_RB(regs), LUAJIT_PC(regs)) ||
	       (LUAJIT_RB(regs) == state &&
		read_frame(w, peek_word(state + vm.layout.state.base), 0)) ||
	       read_frame(w, LUAJIT_BASE(regs), 0) ||
	       (LUAJIT_PC(regs) & LINK_TYPE &&
		read_frame(w, LUAJIT_BASE(regs) - (LUAJIT_PC(regs) & ~LINK_TYPE_BITS), 0));
}

/* A line is counted from the function's first, in as few bytes as its span allows. */
static __always_inline __u32 current_line(struct work *w)
{
	const struct function *function = &walk_of(w)->function;
	__u64 lines, at = function->pc - 1;
	__u32 span;

	if (function->pc == NO_PC ||
	    !(lines = peek_word(function->proto + vm.layout.proto.lineinfo)))
		return 0;
	if (!function->pc)
		return function->first_line;
	span = peek_u32(function->proto + vm.layout.proto.numline);
	return function->first_line + (span <= 0xff	? peek_u8(lines + at)
				       : span <= 0xffff ? peek_u16(lines + 2 * at)
							: peek_u32(lines + 4 * at));
}

/* The id of walk->function, under the name that walk->caller gives it. */
__noinline __u64 identify_function(struct work *w)
{
	struct walk *walk;
	bool is_named;
	__u64 id;

	if (!w)
		return 0;
	walk = walk_of(w);
	is_named = walk->caller_step == STEP_FRAME && walk->caller.pc != NO_PC;
	id = function_id(&walk->function, is_named ? &walk->caller : NULL, 0);
	if (code_is_known(id))
		return id;
	walk->name = (struct name){ 0 };
	if (is_named)
		name_callee(w);
	function_send(w, id, &walk->function, &walk->name);
	return id;
}

/* Moves walk->function one frame outwards. */
static __always_inline enum step next_function(struct work *w)
{
	struct walk *walk = walk_of(w);
	enum step step = walk->caller_step;

	if (step == STEP_FRAME || step == STEP_HIDDEN) {
		walk->function = walk->caller;
		read_caller(w);
	}
	return step;
}

static __always_inline enum step walk_step(struct work *w)
{
	enum step step;

	if (settings.native && walk_of(w)->boundary_is_due) {
		walk_of(w)->boundary_is_due = false;
		return STEP_NATIVE_BOUNDARY;
	}
	step = next_function(w);
	if (step == STEP_FRAME) {
		w->frame.offset = current_line(w);
		w->frame.code = identify_function(w);
	}
	return step;
}
