/* Walks the CallInfos of the state that a thread runs, in Lua 5.1 to 5.4. A frame's offset is its
 * line. As in Lua's own backtrace, a coroutine's stack does not go on into its resumer's. */
#pragma once

#include "bpf/vm/lua/naming.h"
#include "bpf/vm/lua/search.h"

/* From 5.2 on, in the bits of a tag that lie above the type. */
#define TAG_BITS 0x3f
#define LIGHT_FUNCTION 0x10
#define C_CLOSURE 0x20

#define HELPER_STACK_WORDS 128
#define LINE_DELTA_BYTES 256 /* 5.4 has a whole line at least every 128 instructions */
#define MAX_WHOLE_LINES 4096

/* Lives in work.local. A frame's name depends on its caller, so the walk reads one frame ahead. */
struct walk {
	struct search search;
	struct source_cache sources;
	struct naming naming;
	struct function function, caller;
	__u64 call, root; /* the CallInfo to read next; and in 5.1 the first one */
	__u64 found;	  /* a loop's result */
	__u32 status, caller_status;
	enum step caller_step;
	__u32 boundary_is_due;
};

_Static_assert(sizeof(struct walk) <= sizeof(((struct work *)0)->local), "the walk must fit");

static __always_inline struct walk *walk_of(struct work *w)
{
	return (struct walk *)w->local;
}

static __always_inline struct search *search_of(struct work *w)
{
	return &walk_of(w)->search;
}

static __always_inline struct naming *naming_of(struct work *w)
{
	return &walk_of(w)->naming;
}

static __always_inline struct function *caller_of(struct work *w)
{
	return &walk_of(w)->caller;
}

static __always_inline __u64 root_call(__u64 state)
{
	return vm.layout.state.base_ci ? peek_word(state + vm.layout.state.base_ci) : 0;
}

/* 0 for the root, which stands for the host and is no frame. */
static __always_inline __u64 previous_call(__u64 call, __u64 root)
{
	if (vm.layout.state.base_ci)
		return call > root ? call - vm.layout.call.size : 0;
	return peek_word(call + vm.layout.call.previous);
}

/* Gives a Lua function's Proto, or a C function's address. False if the call holds neither. */
static __always_inline bool read_callee(__u64 call, __u64 *proto, __u64 *native)
{
	__u64 value = peek_word(call + vm.layout.call.func), object = peek_word(value);
	__u8 kind = (peek_u8(value + vm.layout.value.tt) & TAG_BITS) ^ vm.layout.function_tag;

	if (!kind && vm.layout.closure.isC && peek_u8(object + vm.layout.closure.isC))
		kind = C_CLOSURE;
	*proto = kind ? 0 : peek_word(object + vm.layout.closure.p);
	*native = kind == C_CLOSURE	   ? peek_word(object + vm.layout.closure.f)
		  : kind == LIGHT_FUNCTION ? object
					   : 0;
	return *proto || *native;
}

/* A state that has resumed another is in a C function, and was entered further up the stack. One
 * that the host calls with no protection has no such mark. */
static __always_inline void search_consider(struct work *w, __u64 state)
{
	__u64 global, entry, call, proto, native;

	if (peek_u8(state + vm.layout.state.tt) != vm.layout.thread_tag)
		return;
	global = peek_word(state + vm.layout.state.l_G);
	entry = peek_word(state + vm.layout.state.errorJmp);
	call = peek_word(state + vm.layout.state.ci);
	if (!global || (entry && !is_on_own_stack(w, entry)) ||
	    peek_word(peek_word(global + vm.layout.mainthread) + vm.layout.state.l_G) != global ||
	    peek_u8(state + vm.layout.state.status) || !previous_call(call, root_call(state)))
		return;
	read_callee(call, &proto, &native);
	search_found(search_of(w), state, proto ? 0 : entry ?: -1);
}

static __always_inline enum step read_call(struct work *w)
{
	struct walk *walk = walk_of(w);
	struct function *function = &walk->caller;
	__u64 call = walk->call, proto, native, next;
	__u32 status = peek_u32(call + vm.layout.call.callstatus);

	*function = (struct function){ .pc = NO_PC };
	walk->caller_status = vm.layout.state.base_ci ? (status ? vm.layout.call.tail : 0) : status;
	walk->call = previous_call(call, walk->root);
	if (!walk->call)
		return peek(&next, call) ? STEP_END : STEP_FAILED;
	if (!read_callee(call, &proto, &native))
		return STEP_FAILED;
	function->identity = native;
	if (!proto)
		return STEP_FRAME;
	function->proto = proto;
	function->code = peek_word(proto + vm.layout.proto.code);
	function->size = peek_u32(proto + vm.layout.proto.sizecode);
	function->first_line = peek_u32(proto + vm.layout.proto.linedefined);
	function->source = string_text(peek_word(proto + vm.layout.proto.source));
	function_identify(w, &walk->sources, function);
	next = peek_word(call + vm.layout.call.savedpc);
	function_place(function, next == function->code ? next + INSTRUCTION_BYTES : next);
	return function->code && function->size ? STEP_FRAME : STEP_FAILED;
}

/* Reads the next CallInfo outwards into walk->caller. */
__noinline int read_caller(struct work *w)
{
	if (w)
		walk_of(w)->caller_step = read_call(w);
	return 0;
}

/* The interpreter's register lies below the address that returns to it, if a helper has saved it.
 */
static long find_saved_register(__u32 index, struct work **context)
{
	struct work *w = *context;
	struct walk *walk = walk_of(w);
	__u64 word = peek_word(REGS_STACK(&w->thread.regs) + index * sizeof(word));

	if (function_runs(&walk->caller, word))
		walk->found = word;
	if (word - w->thread.bias - vm.interpreter >= vm.interpreter_size)
		return 0;
	function_place(&walk->caller, walk->found);
	return 1;
}

static long find_fetch(__u32 index, struct work **context)
{
	struct work *w = *context;
	__u64 at = REGS_PC(&w->thread.regs) - w->thread.bias - vm.interpreter;

	index %= LUA_FETCH_RANGES;
	if (at - vm.fetches[index].start >= vm.fetches[index].size)
		return !vm.fetches[index].size;
	walk_of(w)->found += INSTRUCTION_BYTES;
	return 1;
}

/* What the innermost function has saved may be an earlier instruction. */
static __always_inline void place_innermost(struct work *w, __u64 state)
{
	struct walk *walk = walk_of(w);
	struct work *context = w;

	if (vm.layout.state.savedpc)
		function_place(&walk->caller, peek_word(state + vm.layout.state.savedpc));
	if (walk->caller.pc == NO_PC)
		walk->caller.pc = 0;
	if (!vm.interpreter_size)
		return;
	walk->found = REGS_NUMBERED(&w->thread.regs, vm.pc_register);
	bpf_loop(LUA_FETCH_RANGES, find_fetch, &context, 0);
	if (function_place(&walk->caller, walk->found) ||
	    REGS_PC(&w->thread.regs) - w->thread.bias - vm.interpreter < vm.interpreter_size)
		return;
	bpf_loop(HELPER_STACK_WORDS, find_saved_register, &context, 0);
}

static __always_inline bool walk_begin(struct work *w, const struct thread_ref *thread)
{
	struct walk *walk = walk_of(w);
	__u64 state = search_state(w);

	walk->caller_step = STEP_END;
	walk->boundary_is_due = false;
	walk->sources.address = walk->sources.hash = 0;
	if (!state)
		return true;
	walk->root = root_call(state);
	walk->call = peek_word(state + vm.layout.state.ci);
	read_caller(w);
	/* A call that is beginning has no function yet, and one that ends has its result there. */
	if (walk->caller_step == STEP_FAILED && walk->call)
		read_caller(w);
	else if (walk->caller.proto)
		place_innermost(w, state);
	return true;
}

struct whole_line {
	__u32 pc, line;
};

/* Leaves the last whole line at or before the pc in walk->found. */
static long find_whole_line(__u32 index, struct work **context)
{
	struct walk *walk = walk_of(*context);
	const struct function *function = &walk->function;
	struct whole_line whole;

	/* There are at least so many before it. */
	index += function->pc >= LINE_DELTA_BYTES ? function->pc / (LINE_DELTA_BYTES / 2) - 1 : 0;
	if (index >= peek_u32(function->proto + vm.layout.proto.sizeabslineinfo) ||
	    !peek(&whole, peek_word(function->proto + vm.layout.proto.abslineinfo) +
				  index * sizeof(whole)) ||
	    whole.pc > function->pc)
		return 1;
	walk->found = (__u64)(whole.pc + 1) << 32 | whole.line;
	return 0;
}

/* 5.4 keeps each instruction's distance from the line before, and a few whole lines. */
__noinline int sum_line(struct work *w, __u64 deltas)
{
	struct work *context = w;
	struct walk *walk;
	__u64 first, count;
	__u32 line;

	if (!w)
		return 0;
	walk = walk_of(w);
	walk->found = walk->function.first_line;
	bpf_loop(MAX_WHOLE_LINES, find_whole_line, &context, 0);
	line = walk->found;
	first = walk->found >> 32;
	count = walk->function.pc + 1 - first;
	barrier_var(count);
	if (count > LINE_DELTA_BYTES ||
	    bpf_probe_read_user(w->piece.bytes, count, (const void *)(deltas + first)))
		return 0;
	for (__u64 i = 0; i < LINE_DELTA_BYTES && i < count; i++)
		line += (__s8)w->piece.bytes[i];
	return (int)line;
}

static __always_inline __u32 current_line(struct work *w)
{
	const struct function *function = &walk_of(w)->function;
	__u64 lines = function->proto ? peek_word(function->proto + vm.layout.proto.lineinfo) : 0;

	if (!lines)
		return 0;
	if (vm.layout.proto.abslineinfo)
		return sum_line(w, lines);
	return peek_u32(lines + (__u64)function->pc * sizeof(__u32));
}

/* The id of walk->function, under the name that walk->caller gives it. */
__noinline __u64 identify_function(struct work *w)
{
	struct walk *walk;
	bool is_named;
	__u64 id, word;

	if (!w)
		return 0;
	walk = walk_of(w);
	word = walk->caller_status & vm.layout.call.hooked	 ? LUA_WORD_UNKNOWN
	       : walk->caller_status & vm.layout.call.finalizing ? LUA_WORD_FINALIZER
								 : LUA_WORD_NONE;
	if (walk->status & vm.layout.call.tail)
		word = LUA_WORD_NONE;
	is_named = !word && !(walk->status & vm.layout.call.tail) && walk->caller.pc != NO_PC;
	id = function_id(&walk->function, is_named ? &walk->caller : NULL, word);
	if (code_is_known(id))
		return id;
	walk->naming.name = (struct name){ .word = word };
	if (is_named)
		name_callee(w);
	function_send(w, id, &walk->function, &walk->naming.name);
	return id;
}

/* Moves walk->function one frame outwards. */
static __always_inline enum step next_function(struct work *w)
{
	struct walk *walk = walk_of(w);

	if (walk->caller_step != STEP_FRAME)
		return walk->caller_step;
	if (walk->caller.proto && walk->caller.pc == NO_PC)
		return STEP_FAILED;
	walk->function = walk->caller;
	walk->status = walk->caller_status;
	read_caller(w);
	return STEP_FRAME;
}

/* The interpreter runs a function without a call of its own only for CALL and TAILCALL. */
static __always_inline bool was_called_from_c(const struct walk *walk)
{
	__u32 op;

	if (!walk->caller.proto)
		return true;
	op = OPCODE(instruction_at(&walk->caller, walk->caller.pc));
	return op >= LUA_OPCODES || vm.ops[op].sets != LUA_SETS_FROM_A;
}

static __always_inline enum step walk_step(struct work *w)
{
	struct walk *walk = walk_of(w);
	enum step step;

	if (settings.native && walk->boundary_is_due) {
		walk->boundary_is_due = false;
		return STEP_NATIVE_BOUNDARY;
	}
	step = next_function(w);
	if (step == STEP_FRAME) {
		w->frame.offset = current_line(w);
		w->frame.code = identify_function(w);
		walk->boundary_is_due =
			settings.native && walk->function.proto && was_called_from_c(walk);
	}
	return step;
}
