/* Walks the Zend engine's chain of frames, and names the functions on it. */
#pragma once

#include "bpf/vm/php/abi.h"
#include "bpf/vm/php/arch/x86.h"
#include "bpf/core/walk.h"

VM_CONFIG(struct php_config);

/* The engine's structures, as far as they are the same in every known version. */
struct zend_frame {
	__u64 opline, call;
	__u64 return_value; /* in a generator's frame, the generator */
	__u64 function, this;
	__u32 flags, arguments;
	__u64 previous;
};

struct zend_function {
	__u8 type, argument_flags[3];
	__u32 flags;
	__u64 name, scope;
};

struct zend_op {
	__u64 handler;
	__u32 operands[4], line;
	__u8 opcode, types[3];
};

struct zend_string {
	__u64 references, hash, length;
};

struct generator_node {
	__u64 parent; /* the generator that this one yields from */
	__u32 children;
	__u64 only_child;
};

#define CLASS_NAME 8
#define GENERATOR_FRAME 56
#define GENERATOR_NODE 152
#define GENERATOR_PLACEHOLDER 184
#define ZEND_INTERNAL_FUNCTION 1
#define ZEND_EVAL_CODE 4
#define ZEND_CALL_TOP (1 << 17) /* called from C */
#define ZEND_CALL_GENERATOR (1 << 24)
#define EXCEPTION_OPS 3
#define ZEND_RETURN 62
#define ZEND_ACC_CLOSURE (1 << 22)

#define FUNCTION_WORDS 24
#define HASHED_WORDS 16
#define MAX_SHARED_DELEGATION 256

/* Lives in work.local. */
struct walk {
	__u64 globals; /* executor_globals, at run time */
	__u64 next;    /* the frame to read, or 0 */
	__u64 running; /* the innermost frame's opline, if it may be newer than the saved one */
	__u64 generator, outermost; /* while in a chain of `yield from` */
	__u32 frames;
	__u32 ended_early; /* the walk failed only in that its outer frames were not linked */
	__u32 in_jit_code;
	__u32 first_opcode; /* these two: of the innermost frame, if it has an opline */
	__u64 first_opline;
	/* Neighbouring frames often share these, and each read saved is a helper call. */
	__u64 last_function, last_id, last_file, last_file_identity;
	struct zend_frame frame;
	struct zend_op op;
	union {
		struct zend_function head;
		__u8 bytes[FUNCTION_WORDS * 8];
	} function;
	__u64 text[HASHED_WORDS];
};

_Static_assert(sizeof(struct walk) <= sizeof(((struct work *)0)->local), "the walk must fit");

static __always_inline struct walk *walk_of(struct work *w)
{
	return (struct walk *)w->local;
}

#define function_field(walk, type, field) (*(type *)((walk)->function.bytes + vm.layout.field))

static __always_inline bool is_builtin(const struct walk *walk)
{
	return walk->function.head.type == ZEND_INTERNAL_FUNCTION;
}

/* An internal function is shorter than an op array, and may be the last thing in its mapping. */
static __always_inline bool read_function(struct walk *walk)
{
	if (walk->last_id && walk->frame.function == walk->last_function)
		return true;
	walk->last_function = walk->frame.function;
	walk->last_id = 0;
	if (!peek(&walk->function, walk->frame.function) &&
	    !(peek(&walk->function.head, walk->frame.function) && is_builtin(walk)))
		return false;
	return walk->function.head.type && walk->function.head.type <= ZEND_EVAL_CODE;
}

static __always_inline bool is_own_opline(struct walk *walk, __u64 opline)
{
	__u64 offset = opline - function_field(walk, __u64, ops);

	return offset % sizeof(struct zend_op) == 0 &&
	       offset / sizeof(struct zend_op) < function_field(walk, __u32, op_count);
}

/* PHP's own hash is weak, so the address counts too. It is not computed for the file name of
 * eval()'d code, which is freed and replaced often, and which differs in its end. */
__noinline __u64 string_identity(struct work *w, __u64 address)
{
	struct zend_string string;
	struct walk *walk;
	__u64 size, hash;

	if (!w || !address || !peek(&string, address))
		return 0;
	if (string.hash)
		return mix(mix(address, string.hash), string.length);
	walk = walk_of(w);
	hash = size = string.length;
	barrier_var(size);
	if (size > sizeof(walk->text))
		size = sizeof(walk->text);
	__builtin_memset(walk->text, 0, sizeof(walk->text));
	bpf_probe_read_user(walk->text, size,
			    (void *)(address + sizeof(string) + string.length - size));
	for (int i = 0; i < HASHED_WORDS; i++)
		hash = mix(hash, walk->text[i]);
	return hash;
}

static __always_inline void send_string(struct work *w, __u64 id, enum php_part part, __u64 string)
{
	code_send_string(w, id, part, string ? string + sizeof(struct zend_string) : 0);
}

/* The id of the function that was last read. */
__noinline __u64 function_id(struct work *w)
{
	struct php_facts facts = { 0 };
	__u64 name, class = 0, file = 0, id;
	struct walk *walk;

	if (!w)
		return 0;
	walk = walk_of(w);
	if (walk->last_id)
		return walk->last_id;
	name = walk->function.head.name;
	if (name && walk->function.head.scope)
		class = peek_word(walk->function.head.scope + CLASS_NAME);
	if (!is_builtin(walk)) {
		file = function_field(walk, __u64, file);
		facts.first_line = function_field(walk, __u32, first_line);
	}
	id = mix(facts.first_line, string_identity(w, name));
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

/* Reads the frame's instruction into walk->op. A frame saves its opline only before something that
 * may need it, so the innermost one's is newer in the register, unless C code has borrowed that. */
__noinline int read_op(struct work *w)
{
	struct walk *walk;
	__u64 opline;

	if (!w)
		return false;
	walk = walk_of(w);
	if (is_own_opline(walk, walk->running))
		walk->frame.opline = walk->running;
	else if (walk->outermost && vm.layout.waits_past_yield)
		walk->frame.opline -= sizeof(struct zend_op);
	opline = walk->frame.opline;
	if (!peek(&walk->op, opline))
		return false;
	/* While it handles an exception, a frame runs an opline that belongs to no function. */
	if (opline - (walk->globals + vm.layout.exception_ops) <
	    EXCEPTION_OPS * sizeof(struct zend_op)) {
		opline = peek_word(walk->globals + vm.layout.opline_before_exception);
		if (is_own_opline(walk, opline))
			return peek(&walk->op.line,
				    opline + __builtin_offsetof(struct zend_op, line));
		return true;
	}
	return is_own_opline(walk, opline);
}

/* The generator that yields from walk->generator, on the way to walk->outermost; or 0. */
__noinline __u64 delegating_generator(struct work *w)
{
	struct generator_node node;
	struct walk *walk;

	if (!w)
		return 0;
	walk = walk_of(w);
	if (!peek(&node, walk->generator + GENERATOR_NODE))
		return 0;
	if (node.children == 1)
		return node.only_child;
	walk->text[0] = walk->outermost;
	for (int i = 0; i < MAX_SHARED_DELEGATION; i++) {
		__u64 parent = peek_word(ONCE(walk->text[0]) + GENERATOR_NODE);

		if (parent == walk->generator)
			return walk->text[0];
		if (!parent)
			break;
		walk->text[0] = parent;
	}
	return 0;
}

/* Whether the frame last read can be the bottom of a stack. While the engine switches generators
 * or fibers, the chain ends early for a moment. */
static __always_inline bool is_bottom(const struct walk *walk)
{
	return walk->frame.function && !(is_builtin(walk) && !walk->function.head.name) &&
	       (walk->frame.flags & (ZEND_CALL_TOP | ZEND_CALL_GENERATOR)) == ZEND_CALL_TOP;
}

/* Reads the next frame outwards, and its function; gives an enum step. Generators that wait in
 * `yield from` are not in the chain: one placeholder with no function, inside the outermost of
 * them, stands for them all. */
__noinline int next_frame(struct work *w)
{
	struct walk *walk;

	if (!w)
		return STEP_FAILED;
	walk = walk_of(w);
	if (walk->outermost && walk->generator == walk->outermost)
		walk->outermost = 0;
	if (walk->outermost) {
		walk->generator = delegating_generator(w);
		if (!peek(&walk->frame, peek_word(walk->generator + GENERATOR_FRAME)))
			return STEP_FAILED;
	} else {
		__u64 address = walk->next;

		if (!address) {
			walk->ended_early = walk->frames && !is_bottom(walk);
			return walk->ended_early ? STEP_FAILED : STEP_END;
		}
		if (!peek(&walk->frame, address))
			return STEP_FAILED;
		walk->next = walk->frame.previous;
		if (!walk->frame.function) {
			if (walk->generator && walk->frame.this == address - GENERATOR_PLACEHOLDER)
				walk->outermost = walk->frame.this;
			return STEP_HIDDEN;
		}
		walk->generator = walk->frame.return_value;
	}
	if (!read_function(walk))
		return STEP_FAILED;
	/* The bottom of a fiber is a builtin with no name. */
	return is_builtin(walk) && !walk->function.head.name ? STEP_HIDDEN : STEP_FRAME;
}

/* A function that returns leaves the chain before its variables are freed. That time is its
 * RETURN's, not the call's. Closures and files are left out: their code is freed there too. */
static __always_inline void adopt_returning_frame(struct walk *walk, __u64 frame)
{
	if (frame != walk->next && peek(&walk->frame, frame) &&
	    walk->frame.previous == walk->next && read_function(walk) && !is_builtin(walk) &&
	    walk->function.head.name && !(walk->function.head.flags & ZEND_ACC_CLOSURE) &&
	    is_own_opline(walk, walk->running) && peek(&walk->op, walk->running) &&
	    walk->op.opcode == ZEND_RETURN)
		walk->next = frame;
}

/* Starts at the frame that the engine has saved, whatever the registers hold. */
static __always_inline bool walk_begin_saved(struct work *w, const struct thread_ref *thread)
{
	struct walk *walk = walk_of(w);

	__builtin_memset(walk, 0, __builtin_offsetof(struct walk, frame));
	walk->globals = thread->bias + vm.executor_globals;
	return peek(&walk->next, walk->globals + vm.layout.current_frame);
}

static __always_inline bool walk_begin(struct work *w, const struct thread_ref *thread)
{
	struct walk *walk = walk_of(w);

	/* The globals are the main thread's; any other thread is a library's. They are on a page
	 * that cannot be read until PHP has started. */
	if (!walk_begin_saved(w, thread) || thread->id >> 32 != (__u32)thread->id)
		walk->next = 0;
	walk->in_jit_code = REGS_PC(&thread->regs) - vm.jit_buffer < vm.jit_buffer_size;
	if (walk->next && vm.registers && !walk->in_jit_code) {
		walk->running = PHP_OPLINE(&thread->regs);
		adopt_returning_frame(walk, PHP_FRAME(&thread->regs));
	}
	return true;
}

static __always_inline enum step walk_step(struct work *w)
{
	struct walk *walk = walk_of(w);
	enum step step = next_frame(w);
	__u32 line = 0;

	if (step != STEP_FRAME)
		return step;
	if (!is_builtin(walk) && !(walk->in_jit_code && !walk->frames) && read_op(w)) {
		line = walk->op.line;
		if (!walk->frames) {
			walk->first_opcode = walk->op.opcode;
			walk->first_opline = walk->frame.opline;
		}
	}
	walk->running = 0;
	walk->frames++;
	w->frame = (struct raw_frame){ function_id(w), line };
	return STEP_FRAME;
}
