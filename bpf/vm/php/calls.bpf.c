/* PHP's calls, from probes on the interpreter's handlers of the opcodes that call and return. */
#include "bpf/core/fibers.h"
#include "bpf/vm/php/arch/arch.h"
#include "bpf/vm/php/function.h"

#define MAIN_STACK 1
#define LEVEL_BITS 16 /* what an address leaves free of a word */
#define MAX_LEVEL ((1 << LEVEL_BITS) - 1)

/* A frame's level is how many lie outside it on its fiber's stack. Counting them takes long in a
 * deep stack, so the count stops at the frame of the thread's last event. */
struct descent {
	struct work *w;
	__u64 known, stack;
	__u32 done;
};

static long descend(__u32 index, struct descent *descent)
{
	struct php_walk *walk = walk_of(descent->w);
	__u64 function;

	if (!walk->next) {
		descent->stack = MAIN_STACK;
	} else if (walk->next == descent->known >> LEVEL_BITS) {
		walk->frames += descent->known & MAX_LEVEL;
	} else {
		if (!read_frame(walk, walk->next))
			return 1;
		function = field(walk, frame, __u64, func);
		if (!function || !read_function(walk, function) || !is_builtin(walk) ||
		    is_named(walk)) {
			walk->next = field(walk, frame, __u64, prev_execute_data);
			walk->frames++;
			return 0;
		}
		descent->stack = walk->next; /* the bottom of a fiber is a builtin with no name */
	}
	descent->done = true;
	return 1;
}

/* The level of a frame that has `caller`, or -1. Also moves to that frame's stack. */
__noinline int level_inside(struct work *w, __u64 caller)
{
	struct running *running = running_stack();
	struct descent descent = { w };
	struct php_walk *walk;

	if (!w || !running)
		return -1;
	walk = walk_of(w);
	descent.known = running->note;
	descent.stack = running->stack;
	walk->next = caller;
	walk->frames = walk->last_id = walk->last_file = walk->last_file_identity = 0;
	bpf_loop(MAX_LEVEL, descend, &descent, 0);
	if (!descent.done || walk->frames > MAX_LEVEL) {
		lose(LOSS_READ_FAILED, 1);
		return -1;
	}
	running->note = caller << LEVEL_BITS | walk->frames;
	frame_stack(w, descent.stack);
	return walk->frames;
}

static __always_inline __u64 caller_of(__u64 frame)
{
	return peek_word(frame + vm.layout.frame.prev_execute_data);
}

static __always_inline void leave_inside(struct work *w, __u64 caller)
{
	int level = level_inside(w, caller);

	if (level >= 0)
		frame_leave(w, level);
}

/* An extension can have every call of PHP code go through execute_ex(). */
static __always_inline bool is_hooked(struct pt_regs *ctx)
{
	return peek_word(site_bias(ctx) + vm.executor_hook) != site_bias(ctx) + vm.executor;
}

/* Builtins and files' top levels are left out. A trampoline stands for the __call() that it leads
 * to, and has its line; where `hooked`, that call is seen again. */
__noinline int enter(struct work *w, __u64 frame, __u64 caller, __u32 hooked)
{
	int level = level_inside(w, caller);
	struct php_walk *walk;
	__u32 arguments;

	if (!w || level < 0)
		return 0;
	walk = walk_of(w);
	if (!read_frame(walk, frame) || !read_function(walk, field(walk, frame, __u64, func))) {
		lose(LOSS_READ_FAILED, 1);
		return 0;
	}
	if (is_builtin(walk) || !is_named(walk) ||
	    (is_trampoline(walk) && (hooked || !field(walk, function, __u32, line_start))))
		return 0;
	arguments = field(walk, frame, __u32, num_args);
	if (arguments > ARGC_UNKNOWN)
		arguments = ARGC_UNKNOWN;
	if (field(walk, frame, __u32, call_info) & vm.layout.call_generator)
		arguments |= ARGC_RESUMED;
	return frame_enter(w, function_id(w), arguments, level);
}

PROBE(on_call)
{
	__u64 caller = PHP_FRAME(ctx);

	if (is_hooked(ctx))
		level_inside(w, caller);
	else
		enter(w, peek_word(caller + vm.layout.frame.call), caller, false);
}

/* At execute_ex(frame): machine code calls a function, or resumes a generator. */
PROBE(on_execute)
{
	__u64 frame = REGS_ARG1(ctx);

	if (frame)
		enter(w, frame, caller_of(frame), is_hooked(ctx));
}

PROBE(on_return)
{
	leave_inside(w, caller_of(PHP_FRAME(ctx)));
}

/* Each frame that an exception comes to runs this handler, once those inside it are gone. */
PROBE(on_exception)
{
	leave_inside(w, PHP_FRAME(ctx));
}

/* A fatal error leaves its frames with no event. */
PROBE(on_request_end)
{
	leave_inside(w, 0);
}

PROBE(on_fiber_switch)
{
	struct running *running = running_stack();

	if (running && running->stack)
		frame_stack_yields(w, running->stack);
}
