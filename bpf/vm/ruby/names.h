/* Gives the code of a Ruby frame an id, and sends its names. */
#pragma once

#include "bpf/vm/ruby/class.h"
#include "bpf/vm/ruby/frame.h"
#include "bpf/core/code.h"

#define SEEN_FRAMES 8192

/* Naming a frame takes a dozen reads, so the result is kept under the frame's addresses. */
struct seen_frame {
	__u64 id;
	struct instructions code;
	__u64 check; /* of the key and the rest, which two threads may write at once */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SEEN_FRAMES);
	__type(key, __u32);
	__type(value, struct seen_frame);
} seen_frames SEC(".maps");

/* What is read of Ruby code on the way to its id. It follows the cursor in w->local. */
struct naming {
	struct ruby_facts facts;
	__u64 lines, ranks, line_count;
	__u64 label;
	__u64 in_eval; /* the label is that of the code which called `eval` */
};

_Static_assert(sizeof(struct cursor) + sizeof(struct naming) <= sizeof(((struct work *)0)->local),
	       "both must fit");

static __always_inline struct naming *naming_of(struct work *w)
{
	return (struct naming *)(cursor_of(w) + 1);
}

/* Sets `owner` and `singleton` from a method's class, which may be 0. */
__noinline int read_owner(struct work *w, __u64 klass)
{
	struct cursor *cursor;

	if (!w)
		return 0;
	cursor = cursor_of(w);
	if (cursor->owner_class == klass)
		return 0;
	cursor->owner_class = klass;
	cursor->singleton = klass && is_singleton(klass);
	if (cursor->singleton)
		klass = attached_module(cursor->bias, klass);
	read_text(&cursor->owner, klass ? class_path(cursor->bias, klass) : 0);
	return 0;
}

static __always_inline void send_text(struct work *w, __u64 id, __u32 part, struct text *text)
{
	if (text->object)
		code_send(w, id, part, text->bytes, text->size);
}

static __always_inline __u64 rank_bytes(__u64 words)
{
	if (words <= RUBY_DIRECT_RANKS)
		return (words + 8) / 9 * 8;
	return RUBY_DIRECT_RANKS / 9 * 8 + (words - RUBY_DIRECT_RANKS + RUBY_BLOCK_POSITIONS - 1) /
						   RUBY_BLOCK_POSITIONS *
						   sizeof(struct ruby_rank_block);
}

__noinline int send_code(struct work *w, __u64 id)
{
	struct naming *naming;
	struct cursor *cursor;

	if (!w)
		return 0;
	cursor = cursor_of(w);
	naming = naming_of(w);
	drop_excerpts(cursor); /* sending takes their memory */
	naming->facts.singleton = cursor->singleton;
	naming->facts.label_encoding = cursor->label.encoding;
	naming->facts.owner_encoding = cursor->owner.encoding;
	naming->facts.path_encoding = cursor->path.encoding;
	code_send_value(w, id, RUBY_PART_FACTS, naming->facts);
	send_text(w, id, RUBY_PART_LABEL, &cursor->label);
	send_text(w, id, RUBY_PART_OWNER, &cursor->owner);
	if (naming->facts.builtin)
		return code_commit(w, id);
	send_text(w, id, RUBY_PART_PATH, &cursor->path);
	code_send(w, id, RUBY_PART_LINES, naming->lines,
		  naming->line_count * vm.layout.iseq.entry_size);
	if (naming->line_count > 1)
		code_send(w, id, RUBY_PART_RANKS, naming->ranks, rank_bytes(cursor->code.words));
	return code_commit(w, id);
}

/* `place` tells code from others with the same label and owner. */
static __always_inline __u64 make_known(struct work *w, __u64 place)
{
	struct cursor *cursor = cursor_of(w);
	__u64 id = code_id(
		mix(mix(cursor->label.hash + cursor->singleton, cursor->owner.hash), place));

	if (!code_is_known(id))
		send_code(w, id);
	return id;
}

/* Takes the label and the owner from the frame's method entry. */
__noinline int name_by_method(struct work *w)
{
	struct method_entry entry = { 0 };
	struct cursor *cursor;

	if (!w)
		return false;
	cursor = cursor_of(w);
	if (!read_method_entry(&entry, cursor->environment.me_cref) ||
	    !read_text(&cursor->label, method_name(cursor->bias, entry.def)))
		return false;
	naming_of(w)->facts.method_size = cursor->label.size;
	read_owner(w, entry.owner);
	return true;
}

/* The id of the C function that next_frame() has just read, or 0. */
static __always_inline __u64 c_function_id(struct work *w)
{
	naming_of(w)->facts = (struct ruby_facts){ .builtin = true };
	return name_by_method(w) ? make_known(w, 0) : 0;
}

/* Takes the label of the body that has been read, and goes on to its parent's if backtraces do.
 * Code from `eval` still starts where it does itself. */
static long take_label(__u32 index, struct work **context)
{
	struct naming *naming = naming_of(*context);
	struct body *body = body_of(*context);
	__u32 type = BODY_FIELD(__u32, body, type), line = BODY_FIELD(__u32, body, first_lineno);
	__u64 parent = BODY_FIELD(__u64, body, parent_iseq);

	naming->label = BODY_FIELD(__u64, body, label);
	if (!naming->in_eval) {
		/* A whole word is an Integer, whose lowest bit is a tag. */
		naming->facts.first_line =
			vm.layout.iseq.first_lineno_size == 8 ? (__s32)line >> 1 : line;
		if (type == vm.layout.iseq_type.block)
			naming->facts.column = BODY_FIELD(__u32, body, column) + 1;
	}
	if (type == vm.layout.iseq_type.eval)
		naming->in_eval = true;
	else if (!is_merged_clause(type))
		return 1;
	return !parent || !read_body(*context, parent);
}

/* Takes the label as backtraces do. Only code that is written in a method has an owner. */
__noinline int name_by_code(struct work *w)
{
	struct method_entry entry = { 0 };
	struct cursor *cursor;
	bool in_method;

	if (!w)
		return false;
	cursor = cursor_of(w);
	if (!read_text(&cursor->label, naming_of(w)->label))
		return false;
	if (BODY_FIELD(__u32, body_of(w), type) != vm.layout.iseq_type.method &&
	    !read_body(w, BODY_FIELD(__u64, body_of(w), local_iseq)))
		return false;
	in_method = BODY_FIELD(__u32, body_of(w), type) == vm.layout.iseq_type.method &&
		    read_text(&cursor->method, BODY_FIELD(__u64, body_of(w), label)) &&
		    read_method_entry(&entry, cursor->environment.me_cref);
	naming_of(w)->facts.method_size = in_method ? cursor->method.size : 0;
	read_owner(w, in_method ? entry.owner : 0);
	return true;
}

static __always_inline bool read_place(struct work *w)
{
	struct cursor *cursor = cursor_of(w);
	struct body *body = body_of(w);
	__u64 path = BODY_FIELD(__u64, body, pathobj);

	*naming_of(w) = (struct naming){ .lines = BODY_FIELD(__u64, body, insns_info),
					 .ranks = BODY_FIELD(__u64, body, succ_index_table),
					 .line_count = BODY_FIELD(__u32, body, insns_info_size) };
	if (path != cursor->path.object)
		path = array_item(path, 0) ?: path; /* [path, real path], if they differ */
	return read_text(&cursor->path, path);
}

/* The id of the Ruby code that next_frame() has read, after leave_blocks(); or 0. Code made by
 * `eval` often gets all the addresses of the code freed before it, so the texts themselves are
 * hashed. With `as_method`, a block that `define_method` was given has the method's name. */
__noinline __u64 iseq_id(struct work *w, __u32 as_method)
{
	struct work *context = w;
	struct naming *naming;
	__u64 place;

	if (!w || !read_code(w) || !read_place(w))
		return 0;
	naming = naming_of(w);
	bpf_loop(MAX_BLOCK_NESTING, take_label, &context, 0);
	if (!(as_method ? name_by_method(w) : name_by_code(w)))
		return 0;
	place = mix(cursor_of(w)->path.hash + cursor_of(w)->code.words, naming->lines);
	return make_known(w, mix(place + naming->facts.column, naming->facts.first_line));
}

/* A value that stays the same only while addresses keep their meaning; 0 if there is none. Objects
 * are freed only as a collection sweeps, and what is on a stack during the sweep survives it. The
 * collector's flags tell its phase. */
static __always_inline __u64 heap_epoch(struct cursor *cursor)
{
	__u64 count;
	__u8 flags;

	if (!vm.heap.in_vm)
		return 0;
	if (!cursor->heap)
		cursor->heap = peek_word(peek_word(cursor->bias + vm.vm_pointer) + vm.heap.in_vm);
	if (!vm.heap.count || !peek(&count, cursor->heap + vm.heap.count) ||
	    !peek(&flags, cursor->heap + vm.heap.flags))
		return 0;
	return mix(mix(cursor->heap, count << 8 | flags), own_generation());
}

static __always_inline __u64 seen_check(__u64 key, const struct seen_frame *seen)
{
	return mix(key + seen->code.words + ((__u64)seen->code.type << 32),
		   seen->id + seen->code.start);
}

/* The id of the frame that next_frame() has just read, or 0. It also sets the cursor's `code`, and
 * needs its `epoch`. */
static __always_inline __u64 frame_id(struct work *w, int kind, bool as_method)
{
	struct cursor *cursor = cursor_of(w);
	struct seen_frame *kept, seen;
	__u32 slot;
	__u64 key;

	leave_blocks(w);
	key = mix(mix(cursor->epoch, kind == KIND_C ? 0 : cursor->frame.iseq),
		  cursor->environment.me_cref);
	slot = key % SEEN_FRAMES;
	kept = bpf_map_lookup_elem(&seen_frames, &slot);
	if (!kept)
		return 0;
	seen = *kept;
	if (cursor->epoch && seen.check == seen_check(key, &seen)) {
		cursor->code = seen.code;
		return seen.id;
	}
	seen.id = kind == KIND_C ? c_function_id(w) : iseq_id(w, as_method);
	seen.code = cursor->code;
	seen.check = seen_check(key, &seen);
	/* Code that is still being compiled has no instructions yet. */
	if (seen.id && (kind == KIND_C || seen.code.start) && code_is_known(seen.id))
		*kept = seen;
	return seen.id;
}
