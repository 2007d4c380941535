/* Steps through the control frames of a Ruby thread or fiber. A read of the target costs far more
 * than the bytes that it copies, so frames and environments are read many at a time. */
#pragma once

#include "bpf/vm/ruby/object.h"

#define MAX_BLOCK_NESTING 32
#define EXCERPT_BYTES 1024

struct control_frame {
	__u64 pc, sp, iseq, ep;
};

struct environment {
	__u64 me_cref, specval, flags;
};

/* What is needed of an iseq's body to tell which instruction a frame is at. */
struct instructions {
	__u64 start;
	__u32 words, type;
};

/* Memory of the target that has been copied into w->piece.bytes. */
struct excerpt {
	__u64 start, size;
};

enum {
	FRAME_EXCERPT,
	ENVIRONMENT_EXCERPT,
	EXCERPTS
};

/* Kept in w->local. */
struct cursor {
	/* These last from one hit to the next, as long as `thread` is the same. */
	__u64 thread, context_slot, heap;

	__u64 bias;
	__u64 stack, end; /* the VM's: values grow up from its start, frames down from its end */
	__u64 cfp;
	__u64 next_pc; /* a pc that is at its instruction and not past it: an exit's */
	__u64 epoch;
	__u64 owner_class;
	__u16 singleton, boundary_is_due;
	__u32 in_clause; /* the last Ruby frame was a `rescue` or `ensure` that stands for the next
			  */
	struct excerpt excerpts[EXCERPTS];
	struct control_frame frame;
	struct environment environment;
	struct instructions code;
	struct text label, path, owner, method;
};

_Static_assert(sizeof(struct cursor) <= sizeof(((struct work *)0)->local), "the cursor must fit");

static __always_inline struct cursor *cursor_of(struct work *w)
{
	return (struct cursor *)w->local;
}

/* Makes the cursor that of this thread. */
static __always_inline void cursor_enter(struct cursor *cursor, const struct thread_ref *thread)
{
	__u64 identity = mix(thread->id + thread->bias, thread->tls);

	if (cursor->thread != identity)
		cursor->context_slot = cursor->heap = 0;
	cursor->thread = identity;
	cursor->bias = thread->bias;
}

static __always_inline void drop_excerpts(struct cursor *cursor)
{
	cursor->excerpts[FRAME_EXCERPT].size = cursor->excerpts[ENVIRONMENT_EXCERPT].size = 0;
}

/* Goes to the innermost frame of an execution context. One that is 0, or that has no stack yet, has
 * no frames. False if it cannot be read, or is none. */
static __always_inline bool cursor_start(struct cursor *cursor, __u64 ec)
{
	__u64 context[RUBY_CONTEXT_BYTES / 8] = { 0 };

	if (ec && !peek(&context, ec))
		return false;
	cursor->stack = WORD_AT(context, vm.layout.ec.vm_stack);
	cursor->end = cursor->stack + WORD_AT(context, vm.layout.ec.vm_stack_size) * 8;
	cursor->cfp = WORD_AT(context, vm.layout.ec.cfp);
	if (!cursor->stack || !cursor->cfp)
		cursor->cfp = cursor->end = cursor->stack;
	cursor->next_pc = cursor->owner_class = 0;
	cursor->singleton = cursor->in_clause = cursor->boundary_is_due = 0;
	cursor->label.object = cursor->path.object = cursor->method.object = 0;
	cursor->owner = (struct text){ 0 };
	drop_excerpts(cursor);
	return cursor->stack <= cursor->cfp && cursor->cfp <= cursor->end;
}

static __always_inline void fill_excerpt(struct work *w, __u64 which, __u64 start, __u64 size)
{
	barrier_var(size);
	if (size > EXCERPT_BYTES)
		size = EXCERPT_BYTES;
	if (bpf_probe_read_user(w->piece.bytes + which * EXCERPT_BYTES, size, (void *)start))
		size = 0;
	cursor_of(w)->excerpts[which] = (struct excerpt){ start, size };
}

/* Copies words from an excerpt, and is false if it does not hold them all. */
static __always_inline bool from_excerpt(struct work *w, __u64 which, __u64 address, __u64 *into,
					 __u64 size)
{
	struct excerpt *excerpt = &cursor_of(w)->excerpts[which];
	__u64 offset = address - excerpt->start;

	barrier_var(offset);
	if (offset >= EXCERPT_BYTES || offset + size > excerpt->size)
		return false;
	for (__u64 i = 0; i < size / 8; i++)
		into[i] = ((__u64 *)(w->piece.bytes + which * EXCERPT_BYTES + offset))[i];
	return true;
}

/* Reads the frame at `cfp` without moving on. */
static __always_inline bool read_frame(struct work *w)
{
	struct cursor *cursor = cursor_of(w);
	__u64 words[RUBY_FRAME_BYTES / 8];

	if (!from_excerpt(w, FRAME_EXCERPT, cursor->cfp, words, sizeof(words))) {
		fill_excerpt(w, FRAME_EXCERPT, cursor->cfp, cursor->end - cursor->cfp);
		if (!from_excerpt(w, FRAME_EXCERPT, cursor->cfp, words, sizeof(words)))
			return false;
	}
	cursor->frame.pc = WORD_AT(words, vm.layout.frame.pc);
	cursor->frame.sp = WORD_AT(words, vm.layout.frame.sp);
	cursor->frame.iseq = WORD_AT(words, vm.layout.frame.iseq);
	cursor->frame.ep = WORD_AT(words, vm.layout.frame.ep);
	return true;
}

/* An environment's own words end with the one at its ep. */
static __always_inline __u64 environment_start(__u64 ep)
{
	return ep + 8 - RUBY_ENVIRONMENT_BYTES;
}

static __always_inline bool read_environment(struct work *w, __u64 ep)
{
	struct environment *environment = &cursor_of(w)->environment;
	__u64 words[RUBY_ENVIRONMENT_BYTES / 8], start = environment_start(ep);

	if (!from_excerpt(w, ENVIRONMENT_EXCERPT, start, words, sizeof(words)) &&
	    !peek(&words, start))
		return false;
	environment->me_cref = WORD_AT(words, vm.layout.env.me_cref);
	environment->specval = WORD_AT(words, vm.layout.env.specval);
	environment->flags = WORD_AT(words, vm.layout.env.flags);
	return true;
}

/* Callers' environments lie below their callees', unless a Proc has moved them to the heap. */
static __always_inline void prefetch_environments(struct work *w, __u64 ep)
{
	struct cursor *cursor = cursor_of(w);
	struct excerpt *excerpt = &cursor->excerpts[ENVIRONMENT_EXCERPT];
	__u64 below = ep + 8 - cursor->stack;

	if (below > cursor->end - cursor->stack ||
	    (excerpt->size && environment_start(ep) >= excerpt->start))
		return;
	if (below > EXCERPT_BYTES)
		below = EXCERPT_BYTES;
	fill_excerpt(w, ENVIRONMENT_EXCERPT, ep + 8 - below, below);
}

enum frame_kind {
	KIND_END,
	KIND_FAILED,
	KIND_HIDDEN,
	KIND_C,
	KIND_RUBY
};

static __always_inline __u32 frame_magic(const struct cursor *cursor)
{
	return cursor->environment.flags & vm.layout.magic.mask;
}

/* Reads the next frame outwards, and its environment. */
__noinline int next_frame(struct work *w)
{
	struct cursor *cursor;

	if (!w)
		return KIND_FAILED;
	cursor = cursor_of(w);
	if (cursor->cfp >= cursor->end)
		return KIND_END;
	if (!read_frame(w))
		return KIND_FAILED;
	prefetch_environments(w, cursor->frame.ep);
	/* The flags look like an Integer, so that the garbage collector passes over them. */
	if (!read_environment(w, cursor->frame.ep) || !(cursor->environment.flags & 1))
		return KIND_FAILED;
	cursor->cfp += vm.layout.frame.size;
	if (frame_magic(cursor) == vm.layout.magic.cfunc)
		return KIND_C;
	if (frame_magic(cursor) == vm.layout.magic.dummy ||
	    (cursor->environment.flags & vm.layout.magic.cframe) || !cursor->frame.iseq)
		return KIND_HIDDEN;
	return KIND_RUBY;
}

/* A block has no method entry, unless `define_method` has made it a method. */
static __always_inline bool has_own_method(const struct environment *environment)
{
	return environment->flags & (vm.layout.magic.local | vm.layout.magic.bmethod);
}

static long leave_block(__u32 index, struct work **context)
{
	struct environment *environment = &cursor_of(*context)->environment;

	return !read_environment(*context, environment->specval & ~3ULL) ||
	       has_own_method(environment);
}

/* Moves `environment` from a block's to that of the method or script that it runs for. */
static __always_inline void leave_blocks(struct work *w)
{
	struct work *context = w;

	if (!has_own_method(&cursor_of(w)->environment))
		bpf_loop(MAX_BLOCK_NESTING, leave_block, &context, 0);
}

/* A copy of an iseq's body. It lasts until code is sent, which takes its memory. */
struct body {
	__u64 words[RUBY_BODY_BYTES / 8];
};

#define BODY_FIELD(type, body, name) FIELD(type, (body)->words, vm.layout.iseq.name)

static __always_inline struct body *body_of(struct work *w)
{
	return (struct body *)(w->piece.bytes + EXCERPTS * EXCERPT_BYTES);
}

static __always_inline bool read_body(struct work *w, __u64 iseq)
{
	return peek(body_of(w), peek_word(iseq + vm.layout.iseq.body));
}

/* Reads the body of the frame's code, and sets `code` from it. */
static __always_inline bool read_code(struct work *w)
{
	struct cursor *cursor = cursor_of(w);

	if (!read_body(w, cursor->frame.iseq))
		return false;
	cursor->code.start = BODY_FIELD(__u64, body_of(w), iseq_encoded);
	cursor->code.words = BODY_FIELD(__u32, body_of(w), iseq_size);
	cursor->code.type = BODY_FIELD(__u32, body_of(w), type);
	return true;
}

/* Whether code of this type is a clause that backtraces show as the code around it. */
static __always_inline bool is_merged_clause(__u32 type)
{
	return vm.layout.merges_rescue &&
	       (type == vm.layout.iseq_type.rescue || type == vm.layout.iseq_type.ensure);
}

/* The word of its code that the frame's pc is at; past the end if the pc is not its own, as when
 * compiled code has not stored one yet. */
static __always_inline __u64 pc_position(struct cursor *cursor)
{
	return (cursor->frame.pc - cursor->code.start) / 8;
}
