/* Reads the Zend engine's frames, functions and instructions, and names the functions. */
#pragma once

#include "bpf/core/code.h"
#include "bpf/tls.h"
#include "bpf/vm/php/abi.h"

VM_CONFIG(struct php_config);

#define HASHED_WORDS 16

/* Lives in work.local. */
struct php_walk {
	__u64 globals; /* the thread's executor_globals */
	__u64 bias;
	__u64 next;    /* the frame to read, or 0 */
	__u64 address; /* of the frame that was read */
	__u64 running; /* the innermost frame's opline, if it may be newer than the saved one */
	__u64 generator, outermost; /* while in a chain of `yield from` */
	__u64 searched;
	struct raw_frame held; /* a frame whose frameless callee was given first */
	__u32 frames;
	__u8 at_bottom;	  /* the frame that was read can be the outermost */
	__u8 ended_early; /* the walk failed only in that its outer frames were not linked */
	__u8 in_jit_code, boundary_is_due;
	__u8 resumes;	/* the innermost frame's instruction has yet to run */
	__u32 first_op; /* the label of the innermost frame's opcode, or 0 */
	/* Neighbouring frames often share these, and each read saved is a helper call. */
	__u64 last_function, last_id, last_file, last_file_identity;
	__u64 frame[PHP_FRAME_BYTES / 8];
	__u64 op[PHP_OP_BYTES / 8];
	__u64 function[PHP_FUNCTION_BYTES / 8];
};

_Static_assert(sizeof(struct php_walk) <= sizeof(((struct work *)0)->local), "the walk must fit");

static __always_inline struct php_walk *walk_of(struct work *w)
{
	return (struct php_walk *)w->local;
}

/* A field of the frame, the function or the instruction that was read last. */
// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are names and a type
#define field(walk, what, type, name) (*(type *)((__u8 *)(walk)->what + vm.layout.what.name))

static __always_inline bool read_up_to(void *into, __u32 room, __u64 size, __u64 address)
{
	return size <= room && !bpf_probe_read_user(into, size, (void *)address);
}

static __always_inline void walk_reset(struct php_walk *walk, const struct thread_ref *thread)
{
	__u64 resources;

	__builtin_memset(walk, 0, __builtin_offsetof(struct php_walk, frame));
	walk->bias = thread->bias;
	if (vm.resources.kind == TLS_NONE)
		walk->globals = thread->bias + vm.globals;
	else if ((resources = tls_read(&vm.resources, thread)))
		walk->globals = resources + peek_word(thread->bias + vm.globals);
}

static __always_inline bool read_frame(struct php_walk *walk, __u64 address)
{
	walk->address = address;
	return read_up_to(walk->frame, sizeof(walk->frame),
			  vm.layout.frame.prev_execute_data + 8ULL, address);
}

static __always_inline bool read_opline(struct php_walk *walk, __u64 opline)
{
	return read_up_to(walk->op, sizeof(walk->op), vm.layout.op.size, opline);
}

static __always_inline bool is_builtin(struct php_walk *walk)
{
	return field(walk, function, __u8, type) == vm.layout.internal_function;
}

static __always_inline bool is_named(struct php_walk *walk)
{
	return field(walk, function, __u64, function_name);
}

static __always_inline bool is_trampoline(struct php_walk *walk)
{
	return !is_builtin(walk) &&
	       field(walk, function, __u32, fn_flags) & vm.layout.acc_trampoline;
}

/* An internal function is shorter than an op array, and may be the last thing in its mapping. */
static __always_inline bool read_function(struct php_walk *walk, __u64 address)
{
	if (walk->last_id && address == walk->last_function)
		return true;
	walk->last_function = address;
	walk->last_id = 0;
	if (!read_up_to(walk->function, sizeof(walk->function),
			vm.layout.function.line_start + 4ULL, address) &&
	    !(read_up_to(walk->function, sizeof(walk->function), vm.layout.function.scope + 8ULL,
			 address) &&
	      is_builtin(walk)))
		return false;
	return field(walk, function, __u8, type) &&
	       field(walk, function, __u8, type) <= vm.layout.eval_code;
}

/* PHP's own hash is weak, so the address counts too. It is not computed for the file name of
 * eval()'d code, which is freed and replaced often, and which differs in its end. */
__noinline __u64 string_identity(struct work *w, __u64 address)
{
	__u64 *head, length, size, hash, *text;

	if (!w || !address)
		return 0;
	head = (__u64 *)w->piece.bytes; /* idle between code objects */
	if (bpf_probe_read_user(head, vm.layout.string.val % 32, (void *)address))
		return 0;
	hash = head[vm.layout.string.h / 8 % 4];
	length = head[vm.layout.string.len / 8 % 4];
	if (hash)
		return mix(mix(address, hash), length);
	hash = size = length;
	barrier_var(size);
	if (size > HASHED_WORDS * sizeof(*text))
		size = HASHED_WORDS * sizeof(*text);
	text = head;
	__builtin_memset(text, 0, HASHED_WORDS * sizeof(*text));
	bpf_probe_read_user(text, size, (void *)(address + vm.layout.string.val + length - size));
	for (int i = 0; i < HASHED_WORDS; i++)
		hash = mix(hash, text[i]);
	return hash;
}

/* By its length: the name of an anonymous class has a NUL inside. */
__noinline int send_string(struct work *w, __u64 id, __u32 part, __u64 string)
{
	__u64 length = string ? peek_word(string + vm.layout.string.len) : 0;

	if (length && length < PIECE_BYTES)
		return code_send(w, id, part, string + vm.layout.string.val, length);
	return code_send_string(w, id, part, string ? string + vm.layout.string.val : 0);
}

/* How the frame at `caller` is running a file, or 0 if it is not. */
static __always_inline __u8 include_kind(__u64 caller)
{
	__u64 opline = peek_word(caller + vm.layout.frame.opline);
	__u8 type, opcode, kind;

	if (!peek(&type, peek_word(caller + vm.layout.frame.func) + vm.layout.function.type) ||
	    type == vm.layout.internal_function || !peek(&opcode, opline + vm.layout.op.opcode) ||
	    opcode != vm.opcodes.includes || !peek(&kind, opline + vm.layout.op.extended_value))
		return 0;
	return kind;
}

/* The id of the function that was read last. If it is a file's top level, the frame that was read
 * last is its own. */
__noinline __u64 function_id(struct work *w)
{
	struct php_facts facts = { 0 };
	__u64 name, class = 0, file = 0, id;
	struct php_walk *walk;

	if (!w)
		return 0;
	walk = walk_of(w);
	name = field(walk, function, __u64, function_name);
	if (walk->last_id && name)
		return walk->last_id;
	if (!name)
		facts.included = include_kind(field(walk, frame, __u64, prev_execute_data));
	else if (field(walk, function, __u64, scope))
		class = peek_word(field(walk, function, __u64, scope) + vm.layout.class_name);
	if (!is_builtin(walk)) {
		file = field(walk, function, __u64, filename);
		facts.first_line = field(walk, function, __u32, line_start);
	}
	facts.trampoline = is_trampoline(walk);
	facts.is_static = !!(field(walk, function, __u32, fn_flags) & vm.layout.acc_static);
	id = mix((__u64)facts.included << 32 | facts.first_line,
		 facts.trampoline ? facts.is_static : string_identity(w, name));
	id = mix(id, string_identity(w, class));
	if (file != walk->last_file)
		walk->last_file_identity = string_identity(w, file);
	walk->last_file = file;
	walk->last_id = id = code_id(mix(id, walk->last_file_identity));
	if (code_is_known(id))
		return id;
	facts.builtin = is_builtin(walk);
	facts.has_name = name != 0;
	facts.has_class = class != 0;
	send_string(w, id, PHP_PART_NAME, name);
	send_string(w, id, PHP_PART_CLASS, class);
	send_string(w, id, PHP_PART_FILE, file);
	code_send_value(w, id, PHP_PART_FACTS, facts);
	code_commit(w, id);
	return id;
}
