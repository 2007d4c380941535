/* Names the code of Ruby's frames, and builds stacks of them. */
#pragma once

#include "bpf/vm/ruby/frame.h"
#include "bpf/core/tally.h"

#define METHOD_ORIGINAL_ID 32
#define MAX_CONTROL_FRAMES (2 * MAX_DEPTH) /* those that are not shown count too */
#define SEEN_FRAMES 8192

/* Naming a frame takes a dozen reads, so the result is kept under the frame's addresses. */
struct seen_frame {
	__u64 id, instructions, words;
	__u64 check; /* of the key and the rest, which two threads may write at once */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SEEN_FRAMES);
	__type(key, __u32);
	__type(value, struct seen_frame);
} seen_frames SEC(".maps");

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

static __always_inline void send_text(struct work *w, __u64 id, __u32 part, struct text *text)
{
	if (text->object)
		code_send(w, id, part, text->bytes, text->size);
}

static __always_inline void send_names(struct work *w, __u64 id, struct ruby_facts facts)
{
	struct walk *walk = walk_of(w);

	drop_windows(walk); /* sending takes their memory */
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

/* The id of the Ruby code that walk_step() has read, after leave_blocks(); or 0. Code made by
 * `eval` often gets all the addresses of the code freed before it, so the texts themselves are
 * hashed. */
__noinline __u64 iseq_id(struct work *w)
{
	struct method_entry entry;
	struct walk *walk;
	__u64 id, path;

	if (!w)
		return 0;
	walk = walk_of(w);
	if (!read_body(walk))
		return 0;
	path = walk->body.path;
	if (path != walk->path.object)
		path = array_item(path, 0) ?: path; /* [path, real path], if they differ */
	if (!read_text(&walk->label, walk->body.label) || !read_text(&walk->path, path))
		return 0;
	read_owner(w, read_method_entry(&entry, walk->environment.method) ? entry.owner : 0);
	id = mix(names_hash(walk) + walk->body.words, walk->path.hash);
	for (int i = 0; i < 4; i++)
		id = mix(id, walk->body.rest[i]);
	id = code_id(id);
	if (!code_is_known(id))
		send_iseq(w, id);
	return id;
}

/* A value that stays the same only while addresses keep their meaning; 0 if there is none. Objects
 * are freed only as a collection sweeps, and what is on a stack during the sweep survives it. The
 * collector's flags tell its phase. */
static __always_inline __u64 heap_epoch(struct walk *walk)
{
	__u64 count;
	__u8 flags;

	if (!vm.heap.vm_pointer)
		return 0;
	if (!walk->heap)
		walk->heap = peek_word(peek_word(walk->bias + vm.heap.vm_pointer) + vm.heap.in_vm);
	if (!peek(&count, walk->heap + vm.heap.count) || !peek(&flags, walk->heap + vm.heap.flags))
		return 0;
	return mix(mix(walk->heap, count << 8 | flags), ONCE(shared.generation));
}

static __always_inline __u64 seen_check(__u64 key, const struct seen_frame *seen)
{
	return mix(key + seen->words, seen->id + seen->instructions);
}

/* The id of the frame that walk_step() has just read, or 0. It also sets what pc_position() needs.
 */
static __always_inline __u64 frame_id(struct work *w, int kind)
{
	struct walk *walk = walk_of(w);
	struct seen_frame *kept, seen;
	__u32 slot;
	__u64 key;

	leave_blocks(w);
	key = mix(mix(walk->epoch, kind == KIND_C ? 0 : walk->frame.iseq),
		  walk->environment.method);
	slot = key % SEEN_FRAMES;
	kept = bpf_map_lookup_elem(&seen_frames, &slot);
	if (!kept)
		return 0;
	seen = *kept;
	if (walk->epoch && seen.check == seen_check(key, &seen)) {
		walk->body.instructions = seen.instructions;
		walk->body.words = seen.words;
		return seen.id;
	}
	seen.id = kind == KIND_C ? c_function_id(w) : iseq_id(w);
	seen.instructions = walk->body.instructions;
	seen.words = walk->body.words;
	seen.check = seen_check(key, &seen);
	/* Code that is still being compiled has no instructions yet. */
	if (seen.id && (kind == KIND_C || seen.instructions) && code_is_known(seen.id))
		*kept = seen;
	return seen.id;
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
	id = frame_id(w, kind);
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

	walk_of(w)->epoch = heap_epoch(walk_of(w));
	if (bpf_loop(MAX_CONTROL_FRAMES, push_frame, &context, 0) == MAX_CONTROL_FRAMES)
		w->stack.end = STACK_CUT;
	if (walk_of(w)->failed)
		lose(LOSS_READ_FAILED, 1);
	return !walk_of(w)->failed;
}
