/* Walks the control frames of a Ruby thread or fiber, and names their code. */
#pragma once

#include "bpf/ruby_object.bpf.h"
#include "bpf/tally.bpf.h"

#define FRAME_KIND_MASK 0x7fff0001
#define FRAME_C_FUNCTION 0x55550001
#define FRAME_DUMMY 0x79990001
#define FRAME_IS_C 0x80
#define ENVIRONMENT_IS_LOCAL 0x02
#define METHOD_ORIGINAL_ID 32
#define ISEQ_BODY 16

#define MAX_BLOCK_NESTING 32
#define MAX_CONTROL_FRAMES (2 * MAX_DEPTH) /* those that are not shown count too */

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

/* Kept in w->local. */
struct walk {
	__u64 bias;
	__u64 cfp, end; /* the next control frame, and the end of them all */
	__u64 next_pc;	/* a pc that is at its instruction and not past it: an exit's */
	__u64 owner_class;
	__u32 singleton, failed;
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

/* The execution context that this thread runs, through glibc's table of TLS blocks; or 0. */
static __always_inline __u64 current_context(__u64 bias)
{
	__u64 module = vm.tls_module ? peek_word(bias + vm.tls_module) : 1;
	__u64 block = module ? peek_word(peek_word(thread_pointer() + 8) + module * 16) : 0;

	return is_object(block) ? peek_word(block + vm.tls_offset) : 0;
}

/* False if the context has no frames. */
static __always_inline bool walk_begin(struct walk *walk, __u64 bias, __u64 ec)
{
	struct {
		__u64 stack, words, cfp;
	} context;

	if (!ec || !peek(&context, ec) || !context.stack || !context.cfp)
		return false;
	walk->bias = bias;
	walk->cfp = context.cfp;
	walk->end = context.stack + context.words * 8;
	walk->next_pc = walk->failed = 0;
	walk->owner_class = walk->singleton = 0;
	walk->label.object = walk->path.object = walk->method.object = 0;
	walk->owner = (struct text){ 0 };
	return true;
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
	if (!peek(&walk->frame, walk->cfp) || !peek(&walk->environment, walk->frame.ep - 16))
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
	walk->failed = !peek(&walk->body, peek_word(walk->frame.iseq + ISEQ_BODY));
	return walk->failed ? KIND_END : KIND_RUBY;
}

/* Sets `owner` and `singleton` from a method's class, which may be 0. */
__noinline int read_owner(struct work *w, __u64 klass)
{
	struct walk *walk;

	if (!w)
		return 0;
	walk = walk_of(w);
	if (walk->owner_class == klass)
		return 0;
	walk->owner_class = klass;
	walk->singleton = klass && is_singleton(klass);
	if (walk->singleton)
		klass = attached_module(klass);
	klass = klass ? class_path(walk->bias, klass) : 0;
	if (is_object(klass))
		read_text(&walk->owner, klass);
	else
		walk->owner = (struct text){ 0 };
	return 0;
}

static long leave_block(__u32 index, struct environment *environment)
{
	return (environment->flags & ENVIRONMENT_IS_LOCAL) ||
	       !peek(environment, (environment->outer & ~3ULL) - 16);
}

/* The class of the `def` that the frame's code is written in, or 0. */
__noinline __u64 lexical_owner(struct work *w)
{
	struct environment environment;
	struct method_entry entry;

	if (!w)
		return 0;
	environment = walk_of(w)->environment;
	if (!(environment.flags & ENVIRONMENT_IS_LOCAL))
		bpf_loop(MAX_BLOCK_NESTING, leave_block, &environment, 0);
	return read_method_entry(&entry, environment.method) ? entry.owner : 0;
}

static __always_inline void send_text(struct work *w, __u64 id, __u32 part, struct text *text)
{
	if (text->object)
		code_send(w, id, part, text->bytes, text->size);
}

static __always_inline void send_names(struct work *w, __u64 id, struct ruby_facts facts)
{
	struct walk *walk = walk_of(w);

	facts.singleton = walk->singleton;
	facts.label_encoding = walk->label.encoding;
	facts.owner_encoding = walk->owner.encoding;
	code_send_value(w, id, RUBY_PART_FACTS, facts);
	send_text(w, id, RUBY_PART_LABEL, &walk->label);
	send_text(w, id, RUBY_PART_OWNER, &walk->owner);
}

static __always_inline __u64 names_hash(struct walk *walk)
{
	return mix(walk->label.hash + walk->singleton, walk->owner.hash);
}

/* The id of the C function that walk_step() has just read, or 0. */
__noinline __u64 c_function_id(struct work *w)
{
	struct method_entry entry;
	struct walk *walk;
	__u64 id;

	if (!w)
		return 0;
	walk = walk_of(w);
	if (!read_method_entry(&entry, walk->environment.method))
		return 0;
	id = peek_word(entry.definition + METHOD_ORIGINAL_ID);
	if (!read_text(&walk->label, id_name(walk->bias, id)))
		return 0;
	read_owner(w, entry.owner);
	id = code_id(names_hash(walk));
	if (!code_is_known(id)) {
		send_names(w, id,
			   (struct ruby_facts){ .builtin = true, .method_size = walk->label.size });
		code_commit(w, id);
	}
	return id;
}

static __always_inline __u64 rank_bytes(__u64 words)
{
	if (words <= RUBY_DIRECT_RANKS)
		return (words + 8) / 9 * 8;
	return RUBY_DIRECT_RANKS / 9 * 8 + (words - RUBY_DIRECT_RANKS + RUBY_BLOCK_POSITIONS - 1) /
						   RUBY_BLOCK_POSITIONS *
						   sizeof(struct ruby_rank_block);
}

__noinline int send_iseq(struct work *w, __u64 id)
{
	struct ruby_facts facts = { 0 };
	struct line_table *table;
	struct walk *walk;

	if (!w)
		return 0;
	walk = walk_of(w);
	table = body_field(walk, struct line_table, vm.layout.line_table);
	read_text(&walk->method, walk->body.base_label);
	facts.method_size = walk->method.size;
	facts.path_encoding = walk->path.encoding;
	facts.first_line =
		*body_field(walk, __u64, vm.layout.first_line) >> vm.layout.tagged_first_line;
	send_names(w, id, facts);
	send_text(w, id, RUBY_PART_PATH, &walk->path);
	code_send(w, id, RUBY_PART_LINES, table->lines, table->count * sizeof(struct ruby_line));
	if (table->count > 1)
		code_send(w, id, RUBY_PART_RANKS, table->ranks, rank_bytes(walk->body.words));
	return code_commit(w, id);
}

/* The id of the Ruby code that walk_step() has just read, or 0. Code made by `eval` often gets all
 * the addresses of the code freed before it, so the texts themselves are hashed. */
__noinline __u64 iseq_id(struct work *w)
{
	struct walk *walk;
	__u64 id, path;

	if (!w)
		return 0;
	walk = walk_of(w);
	path = walk->body.path;
	if (path != walk->path.object)
		path = array_item(path, 0) ?: path; /* [path, real path], if they differ */
	if (!read_text(&walk->label, walk->body.label) || !read_text(&walk->path, path))
		return 0;
	read_owner(w, lexical_owner(w));
	id = mix(names_hash(walk) + walk->body.words, walk->path.hash);
	for (int i = 0; i < 4; i++)
		id = mix(id, walk->body.rest[i]);
	id = code_id(id);
	if (!code_is_known(id))
		send_iseq(w, id);
	return id;
}

/* The word of its code that the frame's pc is at; past the end if the pc is not its own, as when
 * compiled code has not stored one yet. */
static __always_inline __u64 pc_position(struct walk *walk)
{
	return (walk->frame.pc - walk->body.instructions) / 8;
}

static __always_inline __u32 frame_offset(struct walk *walk)
{
	__u64 position;

	if (walk->next_pc) {
		walk->frame.pc = walk->next_pc + 8;
		walk->next_pc = 0;
	}
	position = pc_position(walk);
	if (position > walk->body.words)
		return RUBY_NO_POSITION;
	return position ? position - 1 : 0;
}

static long push_frame(__u32 index, struct work **context)
{
	struct work *w = *context;
	int kind = walk_step(w);
	__u64 id;

	if (kind != KIND_C && kind != KIND_RUBY)
		return kind == KIND_END;
	id = kind == KIND_C ? c_function_id(w) : iseq_id(w);
	if (!id) {
		walk_of(w)->failed = true;
		return 1;
	}
	return !stack_push(w, id, kind == KIND_C ? 0 : frame_offset(walk_of(w)));
}

/* Adds every frame to the stack being built. False, with the loss counted, if one is unreadable. */
static __always_inline bool push_frames(struct work *w)
{
	struct work *context = w;

	if (bpf_loop(MAX_CONTROL_FRAMES, push_frame, &context, 0) == MAX_CONTROL_FRAMES)
		w->stack.truncated = 1;
	if (walk_of(w)->failed)
		lose(LOSS_READ_FAILED, 1);
	return !walk_of(w)->failed;
}
