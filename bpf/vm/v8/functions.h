/* Gives V8's functions ids, sends their names, and turns positions in their source into lines. */
#pragma once

#include "bpf/vm/v8/strings.h"

#define NO_POSITION (-1)
#define DEBUG_INFO_SCRIPT 24 /* V8 11 alone puts a DebugInfo between a function and its script */

/* A ScopeInfo is a row of words: flags, counts, each local's name and kind, and then those of the
 * following that the flags announce. */
#define SCOPE_HASHED_LOCALS 75 /* from this many, their names are one table */
#define SCOPE_HAS_CLASS (1 << 10)
#define SCOPE_HAS_NAME (3 << 12)
#define SCOPE_HAS_INFERRED_NAME (1 << 14)

struct definition {
	__u64 name; /* its own, or else the one that the parser inferred; 0 if it has neither */
	__s32 position;
};

static __always_inline __u64 scope_word(__u64 scope, __u64 index)
{
	return field(scope, 8 + index * 8);
}

/* Newer releases keep the flags as a plain number, and the position among the counts. */
static __always_inline struct definition definition_of(__u64 shared_info)
{
	__u64 scope = field(shared_info, vm.layout.shared_name), word = scope_word(scope, 0), at;
	__u32 flags = (__u32)word ?: word >> 32, after_count = vm.layout.scope_count_index + 1;
	__u32 locals = small_integer(scope_word(scope, vm.layout.scope_count_index));
	__u64 name = 0;

	if (type_of(scope) != vm.layout.scope_info_type)
		return (struct definition){ scope, NO_POSITION };
	at = vm.layout.scope_locals_index + locals + (locals < SCOPE_HASHED_LOCALS ? locals : 1);
	at += !!(flags & SCOPE_HAS_CLASS);
	if (flags & SCOPE_HAS_NAME) {
		name = scope_word(scope, at);
		at += 2;
	}
	if (!(name & 1) || !string_length(name))
		name = flags & SCOPE_HAS_INFERRED_NAME ? scope_word(scope, at) : 0;
	at += !!(flags & SCOPE_HAS_INFERRED_NAME);
	if (after_count < vm.layout.scope_locals_index)
		at = after_count;
	return (struct definition){ name, small_integer(scope_word(scope, at)) };
}

__noinline __u64 function_name(__u64 shared_info)
{
	return definition_of(shared_info).name;
}

__noinline __s32 function_position(__u64 shared_info)
{
	return definition_of(shared_info).position;
}

static __always_inline __u64 function_script(__u64 shared_info)
{
	__u64 script = field(shared_info, vm.layout.shared_script);

	if (type_of(script) == vm.layout.debug_info_type)
		script = field(script, DEBUG_INFO_SCRIPT);
	return type_of(script) == vm.layout.script_type ? script : 0;
}

/* What takes long to work out, by a hash of the question. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16384);
	__type(key, __u64);
	__type(value, __u64);
} answers SEC(".maps");

/* 0 if it is not known. */
static __always_inline __u64 recall(__u64 question)
{
	__u64 *answer = bpf_map_lookup_elem(&answers, &(__u64){ own_key(question) });

	return answer ? *answer : 0;
}

static __always_inline __u64 remember(__u64 question, __u64 answer)
{
	bpf_map_update_elem(&answers, &(__u64){ own_key(question) }, &answer, BPF_ANY);
	return answer;
}

/* V8 itself works out line ends only when it has to print one. Inlined, as is the next, because
 * Linux 6.1 allows calls only eight deep. */
static __always_inline __u32 line_at(struct work *w, __u64 script, __u64 key, __s32 position)
{
	int line = -1;

	if (position < 0)
		return 0;
	if (text_find(w, field(script, vm.layout.script_source)))
		line = text_count_lines(w, key, position);
	if (line < 0)
		return V8_POSITION | position;
	line += 1 + small_integer(field(script, vm.layout.script_line_offset));
	return line > 0 && line < (int)V8_POSITION ? line : 0;
}

static __always_inline void send_script(struct work *w, __u64 id, __u64 script, __u64 key,
					__s32 position)
{
	struct v8_script facts = { .start = line_at(w, script, key, position) };
	struct text *text = text_of(w);

	facts.line_offset = small_integer(field(script, vm.layout.script_line_offset));
	if (text_find(w, field(script, vm.layout.script_source))) {
		facts.source = text->chars - w->thread.bias;
		facts.wide = text->wide;
	}
	if (facts.start && !(facts.start & V8_POSITION))
		facts.column = position - (text->lines.start >> facts.wide) + 1;
	code_send_value(w, id, V8_PART_SCRIPT, facts);
	text_send(w, id, V8_PART_FILE, field(script, vm.layout.script_name));
}

/* Sets w->frame, or is false if this is no SharedFunctionInfo. Ids rest on no address: a script
 * has a number in its isolate, which belongs to one thread, and a function has a number in its
 * script, next to its flags. A builtin is known by its name's hash and length. */
__noinline int take_function(struct work *w, __u64 shared_info, __s32 position)
{
	__u64 script, key, id;

	if (!w || type_of(shared_info) != vm.layout.shared_type)
		return false;
	script = function_script(shared_info);
	key = script ? mix(w->thread.id, field(script, vm.layout.script_id))
		     : field(function_name(shared_info), vm.layout.string_length - 4);
	id = code_id(mix(key, field(shared_info, vm.layout.shared_flags) >> 32));
	if (!code_is_known(id)) {
		if (script)
			send_script(w, id, script, key, function_position(shared_info));
		text_send(w, id, V8_PART_NAME, function_name(shared_info));
		code_commit(w, id);
	}
	w->frame = (struct raw_frame){ id, 0 };
	if (script && position >= 0)
		w->frame.offset =
			recall(mix(key, position))
				?: remember(mix(key, position), line_at(w, script, key, position));
	return true;
}
