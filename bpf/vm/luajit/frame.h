/* Reads one frame of LuaJIT. Below a frame's base lie its link and then its function. The frames
 * that a trace has inlined are not on the stack: a snapshot says what would be there. */
#pragma once

#include "bpf/vm/lua/function.h"
#include "bpf/vm/lua/search.h"
#include "bpf/vm/luajit/abi.h"
#include "bpf/vm/luajit/arch/arch.h"

VM_CONFIG(struct luajit_config);

#define SLOT 8ULL
#define LINK_OF(base) ((base)-SLOT)
#define FUNCTION_OF(base) ((base)-2 * SLOT)
#define CONTINUATION_PC_OF(base) ((base)-3 * SLOT)
#define POINTER_BITS 47
#define MAX_FUNCTION_STEPS 2048 /* instructions from a pc back to its function's first */

/* A link is the caller's pc, or else a distance in bytes plus one of these. */
#define LINK_TYPE 3
#define LINK_TYPE_BITS 7
#define LINK_C 1
#define LINK_CONTINUATION 2
#define LINK_VARARG 3

#define OPCODE(instruction) (((instruction)&0xff) % LUA_OPCODES)
#define OPERAND_A(instruction) ((instruction) >> 8 & 0xff)
#define OPERAND_C(instruction) ((instruction) >> 16 & 0xff)
#define OPERAND_D(instruction) ((instruction) >> 16)

/* An entry of a snapshot. */
#define ENTRY_SLOT(entry) ((entry) >> 24)
#define ENTRY_REF(entry) ((entry)&0xffff)

/* Lives in work.local. A frame's name depends on its caller, so the walk reads one frame ahead. */
struct walk {
	struct search search;
	struct source_cache sources;
	struct function function, caller;
	struct name name;
	__u64 state, global, stack, stack_end;
	__u64 base, next; /* of walk->caller: its base, and just past its instruction, or 0 */
	__u64 trace_base; /* 0 unless a trace runs; frames above it are inlined */
	__u64 entries, ir;
	__u64 at, found; /* a loop's place and result */
	__u32 entry_count, slot, pc, start;
	enum step caller_step;
	__u32 boundary_is_due;
};

_Static_assert(sizeof(struct walk) <= sizeof(((struct work *)0)->local), "the walk must fit");

static __always_inline struct walk *walk_of(struct work *w)
{
	return (struct walk *)w->local;
}

static __always_inline __u16 peek_u16(__u64 address)
{
	__u16 value;

	bpf_probe_read_user(&value, sizeof(value), (const void *)address);
	return value;
}

static long find_entry(__u32 index, struct work **context)
{
	struct walk *walk = walk_of(*context);
	__u32 entry = peek_u32(walk->entries + index * sizeof(entry));

	if (ENTRY_SLOT(entry) != walk->slot)
		return ENTRY_SLOT(entry) > walk->slot;
	/* A constant's value follows its instruction. */
	walk->found = ENTRY_REF(entry) < vm.layout.ref_bias
			      ? peek_word(walk->ir + (ENTRY_REF(entry) + 1) * SLOT)
			      : 0;
	return 1;
}

/* A link or a pc on the stack, or in the snapshot for an inlined frame. 0 if it is unknown. */
__noinline __u64 read_slot(struct work *w, __u64 address)
{
	struct work *context = w;
	struct walk *walk;

	if (!w)
		return 0;
	walk = walk_of(w);
	if (!walk->trace_base || address < walk->trace_base)
		return peek_word(address);
	walk->slot = (address - FUNCTION_OF(walk->trace_base)) / SLOT;
	walk->found = 0;
	bpf_loop(walk->entry_count & 0xff, find_entry, &context, 0);
	return walk->found;
}

static long find_first_instruction(__u32 index, struct work **context)
{
	struct walk *walk = walk_of(*context);
	__u8 op;

	walk->at -= INSTRUCTION_BYTES;
	if (!peek(&op, walk->at))
		return 1;
	if (op < vm.layout.funcf)
		return 0;
	walk->found = walk->at;
	return 1;
}

/* Makes walk->caller the function whose first instruction is at `code`. */
static __always_inline bool read_function(struct work *w, __u64 code)
{
	struct walk *walk = walk_of(w);
	struct function *function = &walk->caller;
	__u64 proto = code - vm.layout.proto.size;
	__u8 op;

	*function = (struct function){ .identity = code, .pc = NO_PC };
	if (!peek(&op, code) || op < vm.layout.funcf)
		return false;
	if (op >= vm.layout.funcc)
		return true;
	function->proto = proto;
	function->code = code;
	function->size = peek_u32(proto + vm.layout.proto.sizebc);
	function->first_line = peek_u32(proto + vm.layout.proto.firstline);
	function->source = peek_word(proto + vm.layout.proto.chunkname) + vm.layout.string_size;
	function_identify(w, &walk->sources, function);
	return true;
}

/* The first instruction of the function in a frame on the stack, or 0. */
static __always_inline __u64 code_in_frame(const struct walk *walk, __u64 base)
{
	__u64 object;

	if (base % SLOT || FUNCTION_OF(base) < walk->stack || base > walk->stack_end)
		return 0;
	object = peek_word(FUNCTION_OF(base)) & ((1ULL << POINTER_BITS) - 1);
	if (peek_u8(object + vm.layout.function.gct) != vm.layout.function_type)
		return 0;
	return peek_word(object + vm.layout.function.pc);
}

/* Makes walk->caller the frame at `base`, which is at the instruction before `next` unless that is
 * 0. False if they do not belong together. */
__noinline int read_frame(struct work *w, __u64 base, __u64 next)
{
	struct work *context = w;
	struct walk *walk;

	if (!w)
		return false;
	walk = walk_of(w);
	walk->base = base;
	walk->next = next;
	if ((!walk->trace_base || base <= walk->trace_base) &&
	    read_function(w, code_in_frame(walk, base)) &&
	    (!next || function_place(&walk->caller, next)))
		return true;
	if (!walk->trace_base || base < walk->trace_base)
		return false;
	/* The trace has inlined this call, or has replaced its own function by a tail call. */
	walk->caller = (struct function){ .pc = NO_PC };
	walk->at = next;
	walk->found = 0;
	if (next)
		bpf_loop(MAX_FUNCTION_STEPS, find_first_instruction, &context, 0);
	return !next || (read_function(w, walk->found) &&
			 (!walk->caller.proto || function_place(&walk->caller, next)));
}

/* The base of the frame whose call instruction is just before `next`. */
static __always_inline __u64 base_of_caller(__u64 base, __u64 next)
{
	return FUNCTION_OF(base) - OPERAND_A(peek_u32(next - INSTRUCTION_BYTES)) * SLOT;
}

static __always_inline enum step read_outer_frame(struct work *w)
{
	struct walk *walk = walk_of(w);
	__u64 base = walk->base, link = read_slot(w, LINK_OF(base)), next = 0, outer;

	/* A function with `...` has a second frame, above its arguments. */
	if ((link & LINK_TYPE_BITS) == LINK_VARARG) {
		base -= link & ~LINK_TYPE_BITS;
		link = read_slot(w, LINK_OF(base));
	}
	walk->boundary_is_due = (link & LINK_TYPE) == LINK_C;
	outer = base - (link & ~LINK_TYPE_BITS);
	if (!(link & LINK_TYPE))
		outer = base_of_caller(base, next = link);
	else if ((link & LINK_TYPE_BITS) == LINK_CONTINUATION)
		next = read_slot(w, CONTINUATION_PC_OF(base));
	walk->caller = (struct function){ .pc = NO_PC };
	if (!link || outer >= base || FUNCTION_OF(outer) < walk->stack)
		return STEP_FAILED;
	if (FUNCTION_OF(outer) == walk->stack)
		return STEP_END;
	if (read_frame(w, outer, next))
		return STEP_FRAME;
	/* A builtin that calls a metamethod leaves a continuation too, and so does a callback. */
	if (link & LINK_TYPE && read_frame(w, outer, 0))
		return STEP_FRAME;
	/* A frame that holds the state itself is the VM's own. */
	walk->caller = (struct function){ .pc = NO_PC };
	return (peek_word(FUNCTION_OF(outer)) & ((1ULL << POINTER_BITS) - 1)) == walk->state
		       ? STEP_HIDDEN
		       : STEP_FAILED;
}

/* Moves walk->caller one frame outwards. */
__noinline int read_caller(struct work *w)
{
	if (w)
		walk_of(w)->caller_step = read_outer_frame(w);
	return 0;
}
