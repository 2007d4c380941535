/* Steps through the control frames of a Ruby thread or fiber. A read of the target costs far more
 * than the bytes that it copies, so frames and environments are read many at a time. */
#pragma once

#include "bpf/core/thread.h"
#include "bpf/vm/ruby/object.h"

#define FRAME_KIND_MASK 0x7fff0001
#define FRAME_C_FUNCTION 0x55550001
#define FRAME_DUMMY 0x79990001
#define FRAME_IS_C 0x80
#define ENVIRONMENT_IS_LOCAL 0x02
#define ISEQ_BODY 16

#define MAX_BLOCK_NESTING 32
#define WINDOW_BYTES 1024

struct control_frame {
	__u64 pc, sp, iseq, self, ep;
};

/* The three words that end at a frame's ep. */
struct environment {
	__u64 method, outer, flags;
};

struct iseq_body {
	__u32 type, words;
	__u64 instructions;
	__u64 parameters[6];
	__u64 path, base_label, label;
	__u64 rest[8]; /* the place in the source and the line table, laid out by version */
};

struct line_table {
	__u64 lines, positions;
	__u32 count;
	__u64 ranks;
};

/* Memory of the target that has been copied into w->piece.bytes. */
struct window {
	__u64 start, size;
};

enum {
	FRAME_WINDOW,
	ENVIRONMENT_WINDOW,
	WINDOWS
};

/* Kept in w->local. */
struct walk {
	/* These last from one hit to the next, as long as `thread` is the same. */
	__u64 thread, context_slot, heap;

	__u64 bias;
	__u64 stack, cfp,
		end;   /* the VM's stack: values grow up from its start, frames down from its end */
	__u64 next_pc; /* a pc that is at its instruction and not past it: an exit's */
	__u64 epoch;
	__u64 owner_class;
	__u32 singleton, failed;
	struct window windows[WINDOWS];
	struct control_frame frame;
	struct environment environment;
	struct iseq_body body;
	struct text label, path, owner, method;
};

_Static_assert(sizeof(struct walk) <= sizeof(((struct work *)0)->local), "the walk must fit");

static __always_inline struct walk *walk_of(struct work *w)
{
	return (struct walk *)w->local;
}

#define body_field(walk, type, offset) ((type *)((char *)&(walk)->body + (offset)))

/* Makes the walk that of this thread. */
static __always_inline void walk_enter(struct walk *walk, __u64 bias)
{
	__u64 thread = mix(bpf_get_current_pid_tgid() + bias, thread_pointer());

	if (walk->thread != thread)
		walk->context_slot = walk->heap = 0;
	walk->thread = thread;
	walk->bias = bias;
}

/* The execution context that this thread runs, through glibc's table of TLS blocks; or 0. */
static __always_inline __u64 current_context(struct walk *walk, __u64 bias)
{
	walk_enter(walk, bias);
	if (!walk->context_slot) {
		__u64 module = vm.tls_module ? peek_word(bias + vm.tls_module) : 1;
		__u64 block = module ? peek_word(peek_word(thread_pointer() + 8) + module * 16) : 0;

		if (!is_object(block))
			return 0;
		walk->context_slot = block + vm.tls_offset;
	}
	return peek_word(walk->context_slot);
}

static __always_inline void drop_windows(struct walk *walk)
{
	walk->windows[FRAME_WINDOW].size = walk->windows[ENVIRONMENT_WINDOW].size = 0;
}

/* False if the context has no frames. */
static __always_inline bool walk_begin(struct walk *walk, __u64 ec)
{
	struct {
		__u64 stack, words, cfp;
	} context;

	if (!ec || !peek(&context, ec) || !context.stack || !context.cfp)
		return false;
	walk->stack = context.stack;
	walk->cfp = context.cfp;
	walk->end = context.stack + context.words * 8;
	walk->next_pc = walk->failed = 0;
	walk->owner_class = walk->singleton = 0;
	walk->label.object = walk->path.object = walk->method.object = 0;
	walk->owner = (struct text){ 0 };
	drop_windows(walk);
	return true;
}

static __always_inline void fill_window(struct work *w, __u64 which, __u64 start, __u64 size)
{
	barrier_var(size);
	if (size > WINDOW_BYTES)
		size = WINDOW_BYTES;
	if (bpf_probe_read_user(w->piece.bytes + which * WINDOW_BYTES, size, (void *)start))
		size = 0;
	walk_of(w)->windows[which] = (struct window){ start, size };
}

/* Copies words from a window, and is false if it does not hold them all. */
static __always_inline bool from_window(struct work *w, __u64 which, __u64 address, void *into,
					__u64 size)
{
	struct window *window = &walk_of(w)->windows[which];
	__u64 offset = address - window->start;

	barrier_var(offset);
	if (offset >= WINDOW_BYTES || offset + size > window->size)
		return false;
	for (__u64 i = 0; i < size / 8; i++)
		((__u64 *)into)[i] = ((__u64 *)(w->piece.bytes + which * WINDOW_BYTES + offset))[i];
	return true;
}

/* Reads the frame at `cfp` without moving on. */
static __always_inline bool read_frame(struct work *w)
{
	struct walk *walk = walk_of(w);

	if (from_window(w, FRAME_WINDOW, walk->cfp, &walk->frame, sizeof(walk->frame)))
		return true;
	fill_window(w, FRAME_WINDOW, walk->cfp, walk->end - walk->cfp);
	return from_window(w, FRAME_WINDOW, walk->cfp, &walk->frame, sizeof(walk->frame));
}

static __always_inline bool read_environment(struct work *w, struct environment *into, __u64 ep)
{
	return from_window(w, ENVIRONMENT_WINDOW, ep - 16, into, sizeof(*into)) ||
	       peek(into, ep - 16);
}

/* Callers' environments lie below their callees', unless a Proc has moved them to the heap. */
static __always_inline void prefetch_environments(struct work *w, __u64 ep)
{
	struct walk *walk = walk_of(w);
	struct window *window = &walk->windows[ENVIRONMENT_WINDOW];
	__u64 below = ep + 8 - walk->stack;

	if (below > walk->end - walk->stack || (window->size && ep - 16 >= window->start))
		return;
	if (below > WINDOW_BYTES)
		below = WINDOW_BYTES;
	fill_window(w, ENVIRONMENT_WINDOW, ep + 8 - below, below);
}

enum frame_kind {
	KIND_END,
	KIND_HIDDEN,
	KIND_C,
	KIND_RUBY
};

/* Reads the next frame outwards. At KIND_END, `failed` tells whether the stack really ended. */
__noinline int walk_step(struct work *w)
{
	struct walk *walk;
	__u64 flags;

	if (!w)
		return KIND_END;
	walk = walk_of(w);
	if (walk->cfp >= walk->end)
		return KIND_END;
	walk->failed = true;
	if (!read_frame(w))
		return KIND_END;
	prefetch_environments(w, walk->frame.ep);
	if (!read_environment(w, &walk->environment, walk->frame.ep))
		return KIND_END;
	flags = walk->environment.flags;
	if (!(flags & 1))
		return KIND_END;
	walk->failed = false;
	walk->cfp += vm.layout.frame_size;
	if ((flags & FRAME_KIND_MASK) == FRAME_C_FUNCTION)
		return KIND_C;
	if ((flags & FRAME_KIND_MASK) == FRAME_DUMMY || (flags & FRAME_IS_C) || !walk->frame.iseq)
		return KIND_HIDDEN;
	return KIND_RUBY;
}

static __always_inline bool read_body(struct walk *walk)
{
	return peek(&walk->body, peek_word(walk->frame.iseq + ISEQ_BODY));
}

static long leave_block(__u32 index, struct work **context)
{
	struct environment *environment = &walk_of(*context)->environment;

	return !read_environment(*context, environment, environment->outer & ~3ULL) ||
	       (environment->flags & ENVIRONMENT_IS_LOCAL);
}

/* Moves `environment` from a block's to that of the method or script that it is written in. */
static __always_inline void leave_blocks(struct work *w)
{
	struct work *context = w;

	if (!(walk_of(w)->environment.flags & ENVIRONMENT_IS_LOCAL))
		bpf_loop(MAX_BLOCK_NESTING, leave_block, &context, 0);
}

/* The word of its code that the frame's pc is at; past the end if the pc is not its own, as when
 * compiled code has not stored one yet. */
static __always_inline __u64 pc_position(struct walk *walk)
{
	return (walk->frame.pc - walk->body.instructions) / 8;
}
