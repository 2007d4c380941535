/* Walks V8's frames by their frame pointers. An optimised one stands for each function that is
 * inlined at its place. */
#pragma once

#include "bpf/core/walk.h"
#include "bpf/vm/v8/arch/x86.h"
#include "bpf/vm/v8/functions.h"

#define WEAK_BIT 2
#define STREAM_CODE 8 /* the words of an InstructionStream after its map */
#define STREAM_RELOCATIONS 16
#define MAX_CODE_BYTES (16 << 20)

/* How far a search through the relocations has come. */
struct notes {
	__u64 at, end; /* they are read downwards */
	__u64 pc, from, exits;
	__s32 position, inlining, reason;
	__u32 first_mode, last_mode, after_call;
	__u32 whole; /* read them all, to prove `first_mode` */
	__u32 found, sound;
};

struct walk {
	struct text text;
	__u64 fp; /* of the next frame; 0 past the last */
	/* The functions of the last optimised frame that are still to come. */
	__u64 data; /* 0 for none */
	__s32 position, inlining;
	__u64 start, code; /* of the last code found */
	struct notes notes;
};

_Static_assert(sizeof(struct walk) <= sizeof(((struct work *)0)->local), "the walk must fit");

static __always_inline struct walk *walk_of(struct work *w)
{
	return (struct walk *)w->local;
}

static long look_for_header(__u32 step, struct work **context)
{
	struct walk *walk = walk_of(*context);
	__u64 code;

	if (!peek(&code, walk->start - vm.layout.stream_header + STREAM_CODE))
		return 1;
	if (code % 8 == 1 && !(code >> 48) && field(code, vm.layout.code_start) == walk->start) {
		walk->code = code;
		return 1;
	}
	walk->start -= CODE_ALIGNMENT;
	return 0;
}

/* The Code whose instructions hold an address, or 0. A function does not lead to it once it is
 * invalidated, nor if it was entered in a loop; but its instructions follow a pointer to it. */
__noinline __u64 find_code(struct work *w, __u64 pc, __u32 max_bytes)
{
	struct work *context = w;

	if (!w)
		return 0;
	walk_of(w)->start = pc & ~(CODE_ALIGNMENT - 1ULL);
	walk_of(w)->code = 0;
	bpf_loop(max_bytes / CODE_ALIGNMENT + 1, look_for_header, &context, 0);
	return ONCE(walk_of(w)->code);
}

/* A SourcePosition has a flag, and then its offset and its inlining, each plus one. */
static __always_inline void unpack_position(struct walk *walk, __u64 packed)
{
	walk->position = (packed >> 1 & 0x3fffffff) - 1;
	walk->inlining = (packed >> 31 & 0xffff) - 1;
}

/* An inlining is the position of its call, then its function's place among the literals. */
static __always_inline enum step take_inlined(struct work *w, struct walk *walk)
{
	__u64 data = walk->data, shared_info = element(data, vm.layout.shared_index);
	__s32 position = walk->position, literal = -1;

	if (walk->inlining >= 0) {
		__u64 inlinings = element(data, vm.layout.inlinings_index);

		literal = element(inlinings, 2ULL * walk->inlining + 1);
		unpack_position(walk, element(inlinings, 2ULL * walk->inlining));
	} else {
		walk->data = 0;
	}
	if (literal >= 0)
		shared_info = element(element(data, vm.layout.literals_index), literal) & ~WEAK_BIT;
	else if (vm.layout.wrapper_shared)
		shared_info = field(shared_info, vm.layout.wrapper_shared);
	return take_function(w, shared_info, position) ? STEP_FRAME : STEP_FAILED;
}

/* A JavaScript frame has its context where any other has its type, times two. */
static __always_inline enum step take_frame(struct work *w, struct walk *walk)
{
	__u64 fp = walk->fp, marker, function = peek_word(fp + vm.layout.frame_function);
	bool entry;

	if (!peek(&marker, fp + vm.layout.frame_marker))
		return STEP_FAILED;
	entry = marker == 2ULL * vm.layout.entry_frame ||
		marker == 2ULL * vm.layout.construct_entry_frame;
	if (!peek(&walk->fp, entry ? fp + FRAME_OUTER_EXIT : fp) ||
	    (walk->fp <= fp && !(entry && !walk->fp)))
		return STEP_FAILED;
	if (!(marker & 1))
		return entry ? STEP_NATIVE_BOUNDARY : STEP_HIDDEN;
	return take_function(w, field(function, vm.layout.function_shared), NO_POSITION)
		       ? STEP_FRAME
		       : STEP_FAILED;
}

static __always_inline enum step walk_step(struct work *w)
{
	struct walk *walk = walk_of(w);

	if (walk->data)
		return take_inlined(w, walk);
	return walk->fp ? take_frame(w, walk) : STEP_END;
}

static __always_inline bool walk_begin(struct work *w, const struct thread_ref *thread)
{
	walk_of(w)->fp = REGS_FRAME(&thread->regs);
	walk_of(w)->data = 0;
	return walk_of(w)->fp;
}
