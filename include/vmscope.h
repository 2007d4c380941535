/* vmscope.h: lets vmscope see a VM's opcodes, calls and side exits, exactly and cheaply.
 * One header for C99 and C++11, with nothing to link. MIT licence. docs/sdk.md has the rest.
 *
 *	#include "vmscope.h"
 *	static const char *const names[] = { "PUSH", "ADD", "RET" };
 *	VMSCOPE_DEFINE(.name = "myvm", VMSCOPE_OPS(names));    // in one file, at file scope
 *	vmscope_op(op);                                         // in the dispatch loop
 *
 * While nobody traces, a hook is a load and a branch, and its arguments other than `op` are not
 * evaluated. With -DVMSCOPE_DISABLE, and anywhere but Linux on x86-64 or arm64, it all
 * compiles away.
 * Names that end in an underscore are private. */
#ifndef VMSCOPE_H
#define VMSCOPE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* For a side exit's reason or opcode, where the VM has none to give. */
#define VMSCOPE_NONE 0xffffU

/* A level for VMs whose guest calls are C calls: the depth of the C stack. */
#define VMSCOPE_C_LEVEL ((uint32_t)0 - (uint32_t)(uintptr_t)__builtin_frame_address(0))

/* What `describe` fills in. It starts zeroed, and the strings are copied at once. */
struct vmscope_name {
	const char *name, *file;
	size_t name_size, file_size; /* 0 for a C string */
	uint32_t line;		     /* where the function is defined */
	uint32_t builtin;	     /* starts as 1 after vmscope_builtin_enter() */
	char scratch[256];	     /* room to compose a name in */
};

/* What `stack` fills in. */
struct vmscope_frame {
	const void *code;
	uint32_t line;	/* being run; 0 if unknown */
	uint32_t level; /* as given to vmscope_enter() */
};

/* The arguments of VMSCOPE_DEFINE; in C++, in this order. Only `name` is needed. The tracer reads
 * the strings and tables from the VM's file, so they must be constants. The callbacks run on the
 * VM's own thread, inside a hook and only while traced; they must not run guest code. */
struct vmscope_vm {
	const char *name, *version;
	const char *const *op_names;
	size_t op_count;
	const char *const *reason_names;
	size_t reason_count;
	/* Names a code object, when it is first seen and now and then again. */
	void (*describe)(void *context, const void *code, struct vmscope_name *name);
	/* Writes up to `max` frames of the running coroutine, innermost first; returns how many. */
	unsigned (*stack)(void *context, struct vmscope_frame *frames, unsigned max);
	/* Prints operand `index` as snprintf() would, and returns the same; -1 after the last. */
	int (*value)(void *context, unsigned index, char *text, size_t size);
	const char *exit_note; /* a sentence that every report of side exits should carry */
	/* By opcode: the generic one that it is a specialised form of, or itself. */
	const uint8_t *op_forms;
	uint32_t first_offset;	  /* what the VM's own listing of code calls offset 0 */
	uint32_t sampled_outside; /* `stacks` prefers an adapter that vmscope has for this VM */
};

#define VMSCOPE_OPS(names) .op_names = (names), .op_count = sizeof(names) / sizeof((names)[0])
#define VMSCOPE_REASONS(names) \
	.reason_names = (names), .reason_count = sizeof(names) / sizeof((names)[0])

/* The hooks. `context` is passed on to the callbacks. `code` is any pointer that stands for a
 * function. `level` is any 32-bit number that is greater in a callee than in its caller.
 *
 * vmscope_op(op)                               before each opcode; `op` is below 1024
 * vmscope_op_at(op, context, code, offset)     the same, for --by function, stacks and trace too
 * vmscope_enter(context, code, level, argc)    first leaves every frame from `level` inwards,
 * vmscope_leave(level)                         as this does: so a tail call needs no leave, and
 *                                              a handler calls vmscope_leave(its level + 1)
 * vmscope_builtin_enter(context, code, level, argc), vmscope_builtin_leave(context, level)
 * vmscope_resume(context), vmscope_yield()     around each run of a coroutine
 * vmscope_side_exit(context, reason, op, address)
 * vmscope_code_freed(code)                     before its address can be reused
 *
 * vmscope_wants_frames()                       nonzero while the hooks for calls do anything
 *
 * For a VM that dispatches through a table of labels, at jumps and calls:
 * vmscope_swap_table(table, plain, counting, hook)
 *                                              fills the array `table`: from `plain` while nobody
 *                                              wants opcodes; from `counting`, while counts are
 *                                              enough; else with `hook`, a label that calls
 *                                              vmscope_op_at()
 * vmscope_try_count(op)                        at a label of `counting`; where it is 0, go to
 * `hook`
 *
 * For a VM that keeps several copies of its dispatch loop, and switches at jumps:
 * vmscope_attached()                           nonzero while any hook may be wanted
 * vmscope_only_counting()                      nonzero while a loop need only count opcodes; then
 * vmscope_count(vmscope_counters(), op)        does so, with the counters fetched ahead of the loop
 * vmscope_only_sampling()                      nonzero while a loop need only serve `stacks`; then
 * vmscope_count_down(variable, context)        does so, with a uint32_t that the loop sets from
 * vmscope_countdown()                          each time that it is entered
 */

#if defined(VMSCOPE_DISABLE) || !defined(__linux__) || \
	!(defined(__x86_64__) ||                       \
	  (defined(__aarch64__) && defined(__AARCH64EL__) && defined(__LP64__)))

#define VMSCOPE_USE_(value) ((void)sizeof(__typeof__(value) *))
#define VMSCOPE_DEFINE(...)                                                             \
	VMSCOPE_QUIET_ __attribute__((unused)) static inline void vmscope_unused_(void) \
	{                                                                               \
		const struct vmscope_vm vm = { __VA_ARGS__ };                           \
		(void)vm;                                                               \
	}                                                                               \
	VMSCOPE_LOUD_ struct vmscope_vm
#define vmscope_op(op) ((void)(op))
#define vmscope_op_at(op, context, code, offset) \
	((void)(op), VMSCOPE_USE_(context), VMSCOPE_USE_(code), VMSCOPE_USE_(offset))
#define vmscope_attached() 0
#define vmscope_wants_frames() 0
#define vmscope_swap_table(table, plain, counting, hook) \
	((void)(table), (void)(plain), (void)(counting), (void)(hook))
#define vmscope_try_count(op) ((void)(op), 1)
#define vmscope_only_counting() 0
#define vmscope_counters() ((uint64_t *)0)
#define vmscope_count(counters, op) (VMSCOPE_USE_(counters), (void)(op))
#define vmscope_only_sampling() 0
#define vmscope_countdown() 0U
#define vmscope_count_down(variable, context) (VMSCOPE_USE_(variable), VMSCOPE_USE_(context))
#define vmscope_leave(level) VMSCOPE_USE_(level)
#define vmscope_enter(context, code, level, argc) \
	(VMSCOPE_USE_(context), VMSCOPE_USE_(code), vmscope_leave(level), VMSCOPE_USE_(argc))
#define vmscope_builtin_enter vmscope_enter
#define vmscope_builtin_leave(context, level) (VMSCOPE_USE_(context), vmscope_leave(level))
#define vmscope_resume(context) VMSCOPE_USE_(context)
#define vmscope_yield() ((void)0)
#define vmscope_side_exit(context, reason, op, address) \
	(VMSCOPE_USE_(context), VMSCOPE_USE_(reason), VMSCOPE_USE_(op), VMSCOPE_USE_(address))
#define vmscope_code_freed(code) VMSCOPE_USE_(code)

#else

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- The ABI, version 1: what the tracer reads ---- */

/* Each probe has a semaphore, which the kernel raises while the probe is attached. They are
 * adjacent, so that one load tests the four that concern an opcode. */
#define VMSCOPE_SEM_ops 0
#define VMSCOPE_SEM_cells 1
#define VMSCOPE_SEM_steps 2
#define VMSCOPE_SEM_sample 3
#define VMSCOPE_SEM_frames 4
#define VMSCOPE_SEM_exits 5
#define VMSCOPE_SEM_eager 6
#define VMSCOPE_SEM_follow 7
#define VMSCOPE_SEM_adopt 8
#define VMSCOPE_SEM_finish 9
#define VMSCOPE_SEM_places 10

enum {
	VMSCOPE_MAX_OPS_ = 1024,
	VMSCOPE_BATCH_ = 1024,
	VMSCOPE_OP_BATCH_ = 65536,
	VMSCOPE_MAX_DEPTH_ = 4096,
	VMSCOPE_MAX_CELLS_ = 1 << 20,
	VMSCOPE_PLACE_CELL_ = 0x8000,
	VMSCOPE_LINE_CELL_ = 0xfffe,
	VMSCOPE_MAX_FUNCTIONS_ = (1 << 20) - 1,
	VMSCOPE_MAX_NAME_ = 4096,
	VMSCOPE_NAME_BYTES_ = 64 << 20,
	VMSCOPE_MAX_VALUES_ = 32,
	VMSCOPE_VALUE_BYTES_ = 60
};

enum {
	VMSCOPE_ENTER_,
	VMSCOPE_LEAVE_,
	VMSCOPE_REENTER_,
	VMSCOPE_RESUME_,
	VMSCOPE_YIELD_,
	VMSCOPE_CLOCK_,
	VMSCOPE_THREAD_,
	VMSCOPE_SIDE_EXIT_,
	VMSCOPE_OP_,
	VMSCOPE_TEXT_
};

enum {
	VMSCOPE_FREE_,
	VMSCOPE_WILL_WAIT_,
	VMSCOPE_WAITING_,
	VMSCOPE_GREETED_
};

struct vmscope_event_ {
	uint64_t time;
	uint32_t level, what;
};

struct vmscope_cell_ {
	uint64_t key; /* function << 32 | previous opcode << 16 | opcode */
	uint64_t count;
};

struct vmscope_entry_ { /* the name and the file follow; then padding to 4 bytes */
	uint32_t line, builtin;
	uint16_t name_size, file_size;
};

#define VMSCOPE_RECENT_BITS_ 12
#define VMSCOPE_EDGES_ 0x80000000U

struct vmscope_recent_ { /* a cell, by what the hook is given */
	const void *code;
	uint64_t tag; /* frees so far << 32 | previous opcode << 16 | opcode */
	uint64_t *count;
};

struct vmscope_process_;

/* A block outlives its thread, and is then taken over by a new one. */
struct vmscope_thread_ {
	struct vmscope_thread_ *next;
	struct vmscope_process_ *process;
	uint64_t instance;
	uint32_t index, tid;
	uint64_t written;
	struct vmscope_cell_ *cells;
	uint32_t cell_count, depth;
	struct vmscope_frame *stack;
	uint32_t reason, op; /* op, in a sample: VMSCOPE_EDGES_ | builtins' edges since the last */
	uint64_t address;    /* of a side exit; for a sample, the nanoseconds that it stands for */
	uint64_t counts[VMSCOPE_MAX_OPS_];
	struct vmscope_event_ events[VMSCOPE_BATCH_];
	/* Not part of the ABI. */
	uint32_t *cell_index, cell_slots, until_fold, previous_op, in_use;
	struct vmscope_recent_ *recent;
};

struct vmscope_process_ {
	struct vmscope_thread_ *threads;
	char *names;
	uint64_t instance;
	uint32_t names_size, waiting;
	/* Not part of the ABI. */
	uint64_t *codes; /* code pointer to function number: sets of eight, read without the lock */
	uint32_t *by_content, content_slots, functions, thread_count, has_key;
	pthread_key_t key;
	uint64_t frees;	  /* of code, in the upper half */
	uint64_t swapped; /* the semaphores that the dispatch table was last filled for */
};

struct vmscope_local_ {
	uint64_t *counts;
	struct vmscope_thread_ *thread;
	int32_t until_poll;    /* opcodes */
	int32_t at_builtin;    /* the same at the start of the builtin that is running */
	uint32_t owed, chance; /* owed: the nanoseconds of samples that fell due among opcodes */
	uint64_t due_ns;       /* of the next sample, in the thread's CPU time */
	uint64_t sample_at;    /* by the CPU's counter, and no later */
	uint32_t edges;	       /* of builtins, since the last sample */
};

/* ---- The hooks' inline parts ---- */

#define VMSCOPE_HIDDEN_ __attribute__((visibility("hidden")))
#define VMSCOPE_COLD_ __attribute__((cold))
#define VMSCOPE_INLINE_ static inline __attribute__((always_inline, unused))
#define VMSCOPE_STATIC_ static inline __attribute__((unused))
#define VMSCOPE_APART_ static inline __attribute__((noinline, unused))
#define VMSCOPE_RARE_(condition) __builtin_expect(!!(condition), 0)

union vmscope_semaphores_ {
	uint16_t each[12];
	uint64_t opcode; /* the first four */
};

extern VMSCOPE_HIDDEN_ volatile union vmscope_semaphores_ vmscope_raised_;
extern VMSCOPE_HIDDEN_ const struct vmscope_vm vmscope_vm_;
extern VMSCOPE_HIDDEN_ struct vmscope_process_ vmscope_state_;
extern VMSCOPE_HIDDEN_ pthread_mutex_t vmscope_lock_;
extern VMSCOPE_HIDDEN_ __thread struct vmscope_local_ vmscope_own_
	__attribute__((tls_model("initial-exec")));

VMSCOPE_HIDDEN_ void vmscope_on_op_(unsigned op, void *context, const void *code, uint32_t offset);
VMSCOPE_HIDDEN_ void vmscope_on_enter_(void *context, const void *code, uint32_t level,
				       unsigned argc, unsigned builtin);
VMSCOPE_HIDDEN_ void vmscope_on_leave_(uint32_t level, unsigned kind);
VMSCOPE_HIDDEN_ uint32_t vmscope_on_poll_(void *context);
VMSCOPE_HIDDEN_ void vmscope_on_builtin_(void *context, int leaving);
VMSCOPE_HIDDEN_ uint64_t *vmscope_on_counters_(void);
VMSCOPE_HIDDEN_ void vmscope_on_fold_(void);
VMSCOPE_HIDDEN_ void vmscope_on_resume_(void *context);
VMSCOPE_HIDDEN_ void vmscope_on_exit_(void *context, unsigned reason, unsigned op,
				      uint64_t address);
VMSCOPE_HIDDEN_ void vmscope_on_free_(const void *code);
VMSCOPE_HIDDEN_ VMSCOPE_COLD_ void vmscope_on_swap_(void **table, size_t count, void *const *plain,
						    void *const *counting, void *hook);

#define VMSCOPE_ON_(probe) (vmscope_raised_.each[VMSCOPE_SEM_##probe])
#define VMSCOPE_SAMPLING_ ((uint64_t)1 << 16 * VMSCOPE_SEM_sample)
#define VMSCOPE_IF_(raised, call) (VMSCOPE_RARE_(raised) ? (call) : (void)0)

/* True if the opcode needs nothing more. */
VMSCOPE_INLINE_ int vmscope_count_(uint64_t raised, unsigned op)
{
	uint64_t *counts = vmscope_own_.counts;

	if (__builtin_expect(raised == 1 && counts && op < VMSCOPE_MAX_OPS_, 1)) {
		uint64_t count = counts[op] + 1;

		if (VMSCOPE_RARE_((uint16_t)count == 0))
			return 0;
		counts[op] = count;
		return 1;
	}
	return !raised || (raised == VMSCOPE_SAMPLING_ && --vmscope_own_.until_poll > 0);
}

#define vmscope_attached() VMSCOPE_ON_(finish)
#define vmscope_wants_frames() VMSCOPE_ON_(frames)
#define vmscope_swap_table(table, plain, counting, hook)                                         \
	VMSCOPE_IF_(vmscope_raised_.opcode != vmscope_state_.swapped,                            \
		    vmscope_on_swap_(table, sizeof(table) / sizeof((table)[0]), plain, counting, \
				     hook))
#define vmscope_try_count(op) __builtin_expect(vmscope_count_(1, op), 1)
#define VMSCOPE_ONLY_(raised) (!((vmscope_raised_.opcode ^ (raised)) | VMSCOPE_ON_(frames)))
#define vmscope_only_counting() VMSCOPE_ONLY_(1)
#define vmscope_counters() (vmscope_own_.counts ? vmscope_own_.counts : vmscope_on_counters_())

VMSCOPE_INLINE_ void vmscope_count(uint64_t *counters, unsigned op)
{
	if (VMSCOPE_RARE_((uint16_t)++counters[op < VMSCOPE_MAX_OPS_ ? op : VMSCOPE_MAX_OPS_ - 1] ==
			  0))
		vmscope_on_fold_();
}

#define vmscope_only_sampling() VMSCOPE_ONLY_(VMSCOPE_SAMPLING_)

/* Random, so that a loop which is entered for a few opcodes at a time gets its share of polls. */
VMSCOPE_INLINE_ uint32_t vmscope_countdown(void)
{
	vmscope_own_.at_builtin = -1;
	vmscope_own_.chance = vmscope_own_.chance * 1664525U + 1013904223U;
	return 1 + (vmscope_own_.chance >> 16) * 768 / 65536;
}

#define vmscope_count_down(variable, context) \
	VMSCOPE_IF_(!--(variable), (void)((variable) = vmscope_on_poll_((void *)(context))))

#define vmscope_op_at(op, context, code, offset)                                                 \
	do {                                                                                     \
		unsigned vmscope_opcode_ = (unsigned)(op);                                       \
		uint64_t vmscope_now_ = vmscope_raised_.opcode;                                  \
		if (VMSCOPE_RARE_(vmscope_now_) &&                                               \
		    VMSCOPE_RARE_(!vmscope_count_(vmscope_now_, vmscope_opcode_)))               \
			vmscope_on_op_(vmscope_opcode_, (void *)(context), (const void *)(code), \
				       (uint32_t)(offset));                                      \
	} while (0)

#define vmscope_op(op) vmscope_op_at(op, 0, 0, 0)

#define vmscope_enter(context, code, level, argc)                                                 \
	VMSCOPE_IF_(VMSCOPE_ON_(frames),                                                          \
		    vmscope_on_enter_((void *)(context), (const void *)(code), (uint32_t)(level), \
				      (unsigned)(argc), 0))
#define vmscope_leave(level) \
	VMSCOPE_IF_(VMSCOPE_ON_(frames), vmscope_on_leave_((uint32_t)(level), VMSCOPE_LEAVE_))
#define vmscope_builtin_enter(context, code, level, argc)                                          \
	(VMSCOPE_IF_(VMSCOPE_ON_(sample), vmscope_on_builtin_((void *)(context), 0)),              \
	 VMSCOPE_IF_(VMSCOPE_ON_(frames),                                                          \
		     vmscope_on_enter_((void *)(context), (const void *)(code), (uint32_t)(level), \
				       (unsigned)(argc), 1)))
#define vmscope_builtin_leave(context, level)                                         \
	(VMSCOPE_IF_(VMSCOPE_ON_(sample), vmscope_on_builtin_((void *)(context), 1)), \
	 vmscope_leave(level))
#define vmscope_resume(context) \
	VMSCOPE_IF_(VMSCOPE_ON_(frames), vmscope_on_resume_((void *)(context)))
#define vmscope_yield() VMSCOPE_IF_(VMSCOPE_ON_(frames), vmscope_on_leave_(0, VMSCOPE_YIELD_))
#define vmscope_side_exit(context, reason, op, address)                                     \
	VMSCOPE_IF_(VMSCOPE_ON_(exits) | VMSCOPE_ON_(frames),                               \
		    vmscope_on_exit_((void *)(context), (unsigned)(reason), (unsigned)(op), \
				     (uint64_t)(uintptr_t)(address)))
/* This one runs after the tracer has gone too, or the next tracer would get stale names. */
#define vmscope_code_freed(code)                                              \
	VMSCOPE_IF_(__atomic_load_n(&vmscope_state_.codes, __ATOMIC_ACQUIRE), \
		    vmscope_on_free_((const void *)(code)))

/* ---- The rest is compiled into the file that has VMSCOPE_DEFINE ---- */

/* Without `inline`, gcc -O0 would emit these in every file; with `noinline` beside it, it warns. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wattributes"

#define VMSCOPE_STRING_(text) #text
#define VMSCOPE_NUMBER_(macro) VMSCOPE_STRING_(macro)

/* A standard USDT site, whose one argument is where a function has its first. */
/* clang-format off */
#define VMSCOPE_SITE_(probe, spelt, where, value)                                             \
	__asm__ __volatile__("990: nop\n"                                                     \
		".pushsection .note.stapsdt, \"?\", \"note\"\n"                               \
		".balign 4\n"                                                                 \
		".4byte 8, 992f - 991f, 3\n"                                                  \
		".asciz \"stapsdt\"\n"                                                        \
		"991: .8byte 990b, 0\n"                                                       \
		".8byte vmscope_raised_ + 2 * " VMSCOPE_NUMBER_(VMSCOPE_SEM_##probe) "\n"     \
		".asciz \"vmscope\", \"" #probe "\", \"8@" spelt "\"\n"                       \
		"992: .balign 4\n"                                                            \
		".popsection" : : where(value) : "memory")
/* clang-format on */

#ifdef __x86_64__

#define VMSCOPE_FIRE_(probe, argument) VMSCOPE_SITE_(probe, "%%rdi", "D", argument)

VMSCOPE_INLINE_ uint64_t vmscope_clock_(void)
{
	return __builtin_ia32_rdtsc();
}

VMSCOPE_INLINE_ uint32_t vmscope_syscall_(long number, long first, void *second)
{
	__asm__ __volatile__("syscall"
			     : "+a"(number)
			     : "D"(first), "S"(second)
			     : "rcx", "r11", "memory");
	return (uint32_t)number;
}

#define VMSCOPE_GETPID_ 39
#define VMSCOPE_GETTID_ 186
#define VMSCOPE_CLOCK_GETTIME_ 228

#else

/* Only a variable can be tied to one register here. */
#define VMSCOPE_FIRE_(probe, argument)                                                   \
	do {                                                                             \
		register uintptr_t vmscope_first_ __asm__("x0") = (uintptr_t)(argument); \
		VMSCOPE_SITE_(probe, "x0", "r", vmscope_first_);                         \
	} while (0)

/* The virtual counter. Without the barrier, two reads could pass each other. */
VMSCOPE_INLINE_ uint64_t vmscope_clock_(void)
{
	uint64_t ticks;

	__asm__ __volatile__("isb; mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
}

VMSCOPE_INLINE_ uint32_t vmscope_syscall_(long number, long first, void *second)
{
	register long which __asm__("x8") = number;
	register long result __asm__("x0") = first;
	register void *pointer __asm__("x1") = second;

	__asm__ __volatile__("svc 0" : "+r"(result) : "r"(which), "r"(pointer) : "memory");
	return (uint32_t)result;
}

#define VMSCOPE_GETPID_ 172
#define VMSCOPE_GETTID_ 178
#define VMSCOPE_CLOCK_GETTIME_ 113

#endif

#define VMSCOPE_THREAD_CPU_CLOCK_ 3

VMSCOPE_APART_ void vmscope_fire_frames_(struct vmscope_thread_ *thread)
{
	VMSCOPE_FIRE_(frames, thread);
}

VMSCOPE_APART_ void vmscope_fold_(struct vmscope_thread_ *thread)
{
	VMSCOPE_FIRE_(ops, thread);
	VMSCOPE_FIRE_(cells, thread);
}

/* A full buffer goes to BPF. The next one starts with the time, so that this is nobody's. */
VMSCOPE_APART_ void vmscope_flush_(struct vmscope_thread_ *thread)
{
	vmscope_fire_frames_(thread);
	if (thread->written % VMSCOPE_BATCH_ == 0) {
		thread->events[0].time = vmscope_clock_();
		thread->events[0].what = VMSCOPE_CLOCK_;
		__atomic_store_n(&thread->written, thread->written + 1, __ATOMIC_RELEASE);
	}
}

VMSCOPE_INLINE_ void vmscope_put_(struct vmscope_thread_ *thread, uint64_t time, uint32_t level,
				  uint32_t what)
{
	uint64_t written = thread->written;
	struct vmscope_event_ *event = &thread->events[written % VMSCOPE_BATCH_];

	event->time = time;
	event->level = level;
	event->what = what;
	__atomic_store_n(&thread->written, ++written, __ATOMIC_RELEASE);
	if (VMSCOPE_RARE_(written % VMSCOPE_BATCH_ == 0))
		vmscope_flush_(thread);
}

VMSCOPE_INLINE_ void vmscope_emit_(struct vmscope_thread_ *thread, uint32_t level, uint32_t what)
{
	vmscope_put_(thread, vmscope_clock_(), level, what);
	if (VMSCOPE_RARE_(VMSCOPE_ON_(eager)))
		vmscope_flush_(thread);
}

/* A tracer that follows a fork, or launched us through a wrapper, needs a moment to attach. It
 * says that it has by raising `adopt` and lowering it again. Without it, go on after two seconds.
 */
VMSCOPE_STATIC_ void vmscope_await_tracer_(void)
{
	volatile uint32_t *waiting = &vmscope_state_.waiting;
	int tries;

	*waiting = VMSCOPE_WAITING_;
	for (tries = 0; tries < 2000 && (*waiting == VMSCOPE_WAITING_ || VMSCOPE_ON_(adopt));
	     tries++) {
		if (VMSCOPE_ON_(adopt))
			*waiting = VMSCOPE_GREETED_;
		poll(NULL, 0, 1);
	}
	*waiting = VMSCOPE_FREE_;
}

VMSCOPE_STATIC_ void vmscope_thread_ends_(void *block)
{
	struct vmscope_thread_ *thread = (struct vmscope_thread_ *)block;

	if (VMSCOPE_ON_(frames)) {
		vmscope_put_(thread, vmscope_clock_(), 0, VMSCOPE_THREAD_);
		vmscope_flush_(thread);
	}
	vmscope_fold_(thread);
	vmscope_own_.counts = NULL;
	vmscope_own_.thread = NULL;
	__atomic_store_n(&thread->in_use, 0, __ATOMIC_RELEASE);
}

VMSCOPE_STATIC_ struct vmscope_thread_ *vmscope_new_block_(struct vmscope_process_ *state)
{
	struct vmscope_thread_ *thread = (struct vmscope_thread_ *)malloc(sizeof(*thread));

	if (!thread)
		return NULL;
	/* BPF cannot read a page that was never touched, so this must not become a calloc(). */
	__asm__ __volatile__("" : : "r"(thread) : "memory");
	memset(thread, 0, sizeof(*thread));
	thread->next = state->threads;
	thread->process = state;
	thread->instance = state->instance;
	thread->index = state->thread_count++;
	__atomic_store_n(&state->threads, thread, __ATOMIC_RELEASE);
	return thread;
}

VMSCOPE_APART_ struct vmscope_thread_ *vmscope_claim_block_(void)
{
	struct vmscope_process_ *state = &vmscope_state_;
	struct vmscope_thread_ *thread;

	pthread_mutex_lock(&vmscope_lock_);
	if (!state->has_key)
		state->has_key = !pthread_key_create(&state->key, vmscope_thread_ends_);
	for (thread = state->threads; thread; thread = thread->next)
		if (!__atomic_load_n(&thread->in_use, __ATOMIC_ACQUIRE))
			break;
	if (thread || (thread = vmscope_new_block_(state)))
		thread->in_use = 1;
	pthread_mutex_unlock(&vmscope_lock_);
	if (!thread)
		return NULL;
	thread->tid = vmscope_syscall_(VMSCOPE_GETTID_, 0, NULL);
	thread->previous_op = VMSCOPE_NONE;
	if (state->has_key)
		pthread_setspecific(state->key, thread);
	vmscope_own_.thread = thread;
	vmscope_own_.counts = thread->counts;
	vmscope_put_(thread, vmscope_clock_(), 0, VMSCOPE_THREAD_);
	return thread;
}

/* NULL only if memory has run out. */
VMSCOPE_INLINE_ struct vmscope_thread_ *vmscope_block_(void)
{
	struct vmscope_thread_ *thread = vmscope_own_.thread;

	return VMSCOPE_RARE_(!thread) ? vmscope_claim_block_() : thread;
}

/* -- Names. Equal names share one entry, so code that is made and freed takes no more room. -- */

#define VMSCOPE_SET_BITS_ 15

VMSCOPE_INLINE_ uint64_t vmscope_scatter_(uint64_t value)
{
	return value * UINT64_C(0x9e3779b97f4a7c15);
}

/* A way of the set is a tag in the upper 44 bits, and a function number in the lower 20. */
VMSCOPE_INLINE_ uint64_t *vmscope_set_(uint64_t *codes, const void *code, uint64_t *tag)
{
	uint64_t hash = vmscope_scatter_((uintptr_t)code);

	*tag = hash << 21 | (uint64_t)1 << 20;
	return codes + (hash >> (64 - VMSCOPE_SET_BITS_)) * 8;
}

VMSCOPE_INLINE_ size_t vmscope_entry_size_(const struct vmscope_entry_ *entry)
{
	return (sizeof(*entry) + entry->name_size + entry->file_size + 3) & ~(size_t)3;
}

/* The pair (offset, number) of an equal entry, or the empty pair where it belongs. */
VMSCOPE_STATIC_ uint32_t *vmscope_find_entry_(struct vmscope_process_ *state, const char *entry)
{
	size_t size = vmscope_entry_size_((const struct vmscope_entry_ *)(const void *)entry), i;
	uint64_t hash = 0;

	for (i = 0; i < size; i++)
		hash = vmscope_scatter_(hash ^ hash >> 29 ^ (unsigned char)entry[i]);
	for (hash >>= 32;; hash++) {
		uint32_t *pair = state->by_content + 2 * (hash & (state->content_slots - 1));

		if (!pair[1] || !memcmp(state->names + pair[0], entry, size))
			return pair;
	}
}

VMSCOPE_STATIC_ int vmscope_make_room_(struct vmscope_process_ *state)
{
	uint32_t *old = state->by_content, slots = state->content_slots, i;

	if (!state->names &&
	    !(state->names = (char *)calloc(1, VMSCOPE_NAME_BYTES_ + 3 * VMSCOPE_MAX_NAME_)))
		return 0;
	if (state->functions < slots / 2)
		return 1;
	state->by_content = (uint32_t *)calloc(slots ? 2 * slots : 256, 2 * sizeof(uint32_t));
	if (!state->by_content) {
		state->by_content = old;
		return 0;
	}
	state->content_slots = slots ? 2 * slots : 256;
	for (i = 0; old && i < slots; i++)
		if (old[2 * i + 1])
			memcpy(vmscope_find_entry_(state, state->names + old[2 * i]), old + 2 * i,
			       8);
	free(old);
	return 1;
}

VMSCOPE_STATIC_ uint16_t vmscope_copy_name_(char *to, const char *text, size_t size)
{
	if (!text)
		return 0;
	size = size ? size : strlen(text);
	memcpy(to, text, size < VMSCOPE_MAX_NAME_ ? size : (size_t)VMSCOPE_MAX_NAME_);
	if (size <= VMSCOPE_MAX_NAME_)
		return (uint16_t)size;
	memset(to + VMSCOPE_MAX_NAME_ - 3, '.', 3);
	return VMSCOPE_MAX_NAME_;
}

/* The entry is built past the end of those in use, and kept if it is new. 0 if there is no room. */
VMSCOPE_STATIC_ uint32_t vmscope_intern_(struct vmscope_process_ *state,
					 const struct vmscope_name *name)
{
	struct vmscope_entry_ *entry;
	uint32_t *pair;
	char *texts;

	if (!vmscope_make_room_(state))
		return 0;
	entry = (struct vmscope_entry_ *)(void *)(state->names + state->names_size);
	texts = (char *)(entry + 1);
	entry->line = name->line;
	entry->builtin = name->builtin != 0;
	entry->name_size = vmscope_copy_name_(texts, name->name, name->name_size);
	entry->file_size =
		vmscope_copy_name_(texts + entry->name_size, name->file, name->file_size);
	memset(texts + entry->name_size + entry->file_size, 0, 3);
	pair = vmscope_find_entry_(state, (const char *)entry);
	if (!pair[1] && state->functions < VMSCOPE_MAX_FUNCTIONS_ &&
	    state->names_size + vmscope_entry_size_(entry) <= VMSCOPE_NAME_BYTES_) {
		pair[0] = state->names_size;
		pair[1] = ++state->functions;
		__atomic_store_n(&state->names_size,
				 state->names_size + (uint32_t)vmscope_entry_size_(entry),
				 __ATOMIC_RELEASE);
	}
	return pair[1];
}

VMSCOPE_APART_ uint32_t vmscope_describe_(void *context, const void *code, unsigned builtin)
{
	struct vmscope_process_ *state = &vmscope_state_;
	struct vmscope_name name;
	uint32_t number;

	memset(&name, 0, sizeof(name));
	name.builtin = builtin;
	if (vmscope_vm_.describe)
		vmscope_vm_.describe(context, code, &name);
	if (!name.name) {
		name.name_size = (size_t)snprintf(name.scratch, sizeof(name.scratch), "%p", code);
		name.name = name.scratch;
	}
	pthread_mutex_lock(&vmscope_lock_);
	number = vmscope_intern_(state, &name);
	if (!state->codes)
		__atomic_store_n(&state->codes, (uint64_t *)calloc(8 << VMSCOPE_SET_BITS_, 8),
				 __ATOMIC_RELEASE);
	if (state->codes) {
		uint64_t tag, *set = vmscope_set_(state->codes, code, &tag);
		unsigned way = 0;

		while (way < 8 && set[way])
			way++;
		/* A full set forgets one, which will be described again. */
		way = way < 8 ? way : (unsigned)(vmscope_clock_() >> 6) % 8;
		__atomic_store_n(&set[way], tag | number, __ATOMIC_RELAXED);
	}
	pthread_mutex_unlock(&vmscope_lock_);
	return number;
}

/* The function's number, or -1 if it has not been described. */
VMSCOPE_INLINE_ int32_t vmscope_known_(const void *code)
{
	uint64_t *codes = __atomic_load_n(&vmscope_state_.codes, __ATOMIC_ACQUIRE), tag, *set;
	unsigned way;

	if (VMSCOPE_RARE_(!codes))
		return -1;
	set = vmscope_set_(codes, code, &tag);
	for (way = 0; way < 8; way++) {
		uint64_t number = __atomic_load_n(&set[way], __ATOMIC_RELAXED) ^ tag;

		if (__builtin_expect(number <= VMSCOPE_MAX_FUNCTIONS_, 1))
			return (int32_t)number;
	}
	return -1;
}

VMSCOPE_STATIC_ uint32_t vmscope_function_(void *context, const void *code)
{
	int32_t number = vmscope_known_(code);

	return number >= 0 ? (uint32_t)number : vmscope_describe_(context, code, 0);
}

VMSCOPE_INLINE_ void vmscope_forget_(const void *code)
{
	uint64_t tag, *set = vmscope_set_(vmscope_state_.codes, code, &tag);
	unsigned way;

	for (way = 0; way < 8; way++)
		if ((__atomic_load_n(&set[way], __ATOMIC_RELAXED) ^ tag) <= VMSCOPE_MAX_FUNCTIONS_)
			__atomic_store_n(&set[way], 0, __ATOMIC_RELAXED);
	__atomic_fetch_add(&vmscope_state_.frees, (uint64_t)1 << 32, __ATOMIC_RELAXED);
}

/* -- Frames and stacks -- */

/* Fills the block's stack, with function numbers in place of the code pointers. One frame more
 * than the limit tells the tracer that the stack was cut. */
VMSCOPE_STATIC_ void vmscope_capture_(struct vmscope_thread_ *thread, void *context, unsigned skip)
{
	unsigned depth = 0, i;

	if (!thread->stack)
		thread->stack = (struct vmscope_frame *)malloc((VMSCOPE_MAX_DEPTH_ + 1) *
							       sizeof(*thread->stack));
	if (thread->stack && vmscope_vm_.stack)
		depth = vmscope_vm_.stack(context, thread->stack, VMSCOPE_MAX_DEPTH_ + 1);
	for (i = skip; i < depth; i++) {
		thread->stack[i - skip] = thread->stack[i];
		thread->stack[i - skip].code =
			(const void *)(uintptr_t)vmscope_function_(context, thread->stack[i].code);
	}
	thread->depth = depth > skip ? depth - skip : 0;
}

VMSCOPE_APART_ void vmscope_enter_slowly_(void *context, const void *code, uint32_t level,
					  uint32_t what, unsigned builtin)
{
	struct vmscope_thread_ *thread = vmscope_block_();
	uint64_t time = vmscope_clock_();
	int32_t number = vmscope_known_(code);

	if (!thread)
		return;
	vmscope_put_(
		thread, time, level,
		what | (number >= 0 ? (uint32_t)number : vmscope_describe_(context, code, builtin))
				<< 12);
	vmscope_emit_(thread, 0, VMSCOPE_CLOCK_);
}

VMSCOPE_INLINE_ void vmscope_enter_(void *context, const void *code, uint32_t level, unsigned argc,
				    unsigned builtin)
{
	uint32_t what = VMSCOPE_ENTER_ | (argc < 255 ? argc : 254) << 4;
	struct vmscope_thread_ *thread = vmscope_own_.thread;
	int32_t number = vmscope_known_(code);

	if (VMSCOPE_RARE_(!thread || number < 0))
		vmscope_enter_slowly_(context, code, level, what, builtin);
	else
		vmscope_emit_(thread, level, what | (uint32_t)number << 12);
}

VMSCOPE_INLINE_ void vmscope_leave_(uint32_t level, unsigned kind)
{
	struct vmscope_thread_ *thread = vmscope_block_();

	if (thread)
		vmscope_emit_(thread, level, kind);
}

/* The coroutine's frames go back on top of the resumer's, so BPF keeps nothing for it meanwhile. */
VMSCOPE_INLINE_ void vmscope_resume_(void *context)
{
	struct vmscope_thread_ *thread = vmscope_block_();
	uint64_t time = vmscope_clock_();
	unsigned i;

	if (!thread)
		return;
	vmscope_put_(thread, time, 0, VMSCOPE_RESUME_);
	vmscope_capture_(thread, context, 0);
	for (i = thread->depth; i--;)
		vmscope_put_(thread, time, thread->stack[i].level,
			     VMSCOPE_REENTER_ | (uint32_t)(uintptr_t)thread->stack[i].code << 12);
	vmscope_emit_(thread, 0, VMSCOPE_CLOCK_);
}

VMSCOPE_INLINE_ void vmscope_exit_(void *context, unsigned reason, unsigned op, uint64_t address)
{
	struct vmscope_thread_ *thread = vmscope_block_();

	if (thread && VMSCOPE_ON_(frames))
		vmscope_emit_(thread, reason << 16 | (op & 0xffff), VMSCOPE_SIDE_EXIT_);
	if (thread && VMSCOPE_ON_(exits)) {
		thread->reason = reason;
		thread->op = op;
		thread->address = address;
		vmscope_capture_(thread, context, 0);
		VMSCOPE_FIRE_(exits, thread);
	}
}

/* -- Samples. BPF cannot walk an unknown VM's frames. So the VM offers its stack about once in a
 * millisecond of its CPU time, and says how much of that time the stack stands for. -- */

/* The nanoseconds that the samples which have fallen due stand for, or 0; `late` is how long ago
 * the first did. Each is timed from the one before, however late that was taken: else the code that
 * follows a long builtin would never get one. The CPU's counter is cheaper to read, and since it
 * counts over once a nanosecond it says when it is too early to ask. */
VMSCOPE_APART_ uint64_t vmscope_overdue_(uint64_t *late)
{
	enum {
		LEAST_NS = 400000,
		SPREAD_NS = 1 << 20,
		STRIDE_NS = 1 << 24,
		LEAST_TICKS = 4096
	};
	uint64_t time[2] = { 0, 0 }, used, first = vmscope_own_.due_ns, due;

	vmscope_syscall_(VMSCOPE_CLOCK_GETTIME_, VMSCOPE_THREAD_CPU_CLOCK_, time);
	used = time[0] * 1000000000 + time[1];
	if (first > used + LEAST_NS + SPREAD_NS) /* a fork has reset the time */
		first = used;
	*late = first < used ? used - first : 0;
	for (due = first + *late / STRIDE_NS * STRIDE_NS; due <= used;)
		due += LEAST_NS + (vmscope_scatter_(due) >> 40) % SPREAD_NS;
	vmscope_own_.due_ns = due;
	vmscope_own_.sample_at = vmscope_clock_() + (due - used) + LEAST_TICKS;
	return due - first;
}

VMSCOPE_APART_ void vmscope_offer_stack_(void *context, unsigned skip, uint64_t ns)
{
	struct vmscope_thread_ *thread = vmscope_block_();

	if (!thread)
		return;
	vmscope_capture_(thread, context, skip);
	thread->address = ns;
	thread->op = VMSCOPE_EDGES_ | vmscope_own_.edges;
	vmscope_own_.edges = 0;
	VMSCOPE_FIRE_(sample, thread);
}

/* Gives the opcodes until the next poll. */
VMSCOPE_INLINE_ uint32_t vmscope_poll_(void *context)
{
	uint64_t now = vmscope_clock_(), ns = vmscope_own_.owed, late;

	if (now >= vmscope_own_.sample_at)
		ns += vmscope_overdue_(&late);
	if (ns)
		vmscope_offer_stack_(context, 0, ns);
	vmscope_own_.owed = 0;
	vmscope_own_.at_builtin = -1;
	return 512 + (uint32_t)(vmscope_scatter_(now) >> 55);
}

/* A sample that fell due among opcodes is left to the next poll: taken here, it would favour the
 * code that calls builtins. One that is long overdue cannot have, or a poll would have seen it. */
VMSCOPE_INLINE_ void vmscope_builtin_(void *context, int leaving)
{
	enum {
		LONGER_THAN_A_COUNTDOWN_NS = 50000
	};
	int ran_opcodes = vmscope_own_.at_builtin != vmscope_own_.until_poll;
	uint64_t ns, late;

	vmscope_own_.edges++;
	vmscope_own_.at_builtin = leaving ? -1 : vmscope_own_.until_poll;
	if (vmscope_clock_() < vmscope_own_.sample_at || !(ns = vmscope_overdue_(&late)))
		return;
	/* Before a builtin's start, the time was its caller's. */
	if (!ran_opcodes || late > LONGER_THAN_A_COUNTDOWN_NS)
		vmscope_offer_stack_(context, !leaving, ns);
	else
		vmscope_own_.owed += (uint32_t)ns;
}

/* -- Opcodes in detail -- */

VMSCOPE_INLINE_ uint32_t *vmscope_cell_slot_(struct vmscope_thread_ *thread, uint64_t key)
{
	uint64_t at;

	for (at = vmscope_scatter_(key) >> 40;; at++) {
		uint32_t *slot = &thread->cell_index[at & (thread->cell_slots - 1)];

		if (!*slot || thread->cells[*slot].key == key)
			return slot;
	}
}

/* Cell 0 counts the opcodes for which there was no room. */
VMSCOPE_APART_ int vmscope_grow_cells_(struct vmscope_thread_ *thread)
{
	uint32_t slots = thread->cell_slots ? 2 * thread->cell_slots : 4096, i;
	uint32_t *index = (uint32_t *)calloc(slots, sizeof(*index));

	if (!thread->cells)
		thread->cells =
			(struct vmscope_cell_ *)calloc(VMSCOPE_MAX_CELLS_, sizeof(*thread->cells));
	if (!thread->recent)
		thread->recent = (struct vmscope_recent_ *)calloc(1 << VMSCOPE_RECENT_BITS_,
								  sizeof(*thread->recent));
	if (!index || !thread->cells || !thread->recent) {
		free(index);
		return 0;
	}
	free(thread->cell_index);
	thread->cell_index = index;
	thread->cell_slots = slots;
	if (!thread->cell_count)
		__atomic_store_n(&thread->cell_count, 1, __ATOMIC_RELEASE);
	for (i = 1; i < thread->cell_count; i++)
		*vmscope_cell_slot_(thread, thread->cells[i].key) = i;
	return 1;
}

/* The cell of a place is followed by one that holds its line. */
VMSCOPE_APART_ void vmscope_add_cell_(struct vmscope_thread_ *thread, uint32_t *slot, uint64_t key,
				      void *context)
{
	struct vmscope_frame frame = { 0, 0, 0 };
	uint32_t count = thread->cell_count;

	*slot = count;
	thread->cells[count++].key = key;
	if (key & VMSCOPE_PLACE_CELL_) {
		if (key >> 32 && vmscope_vm_.stack)
			vmscope_vm_.stack(context, &frame, 1);
		thread->cells[count].key = (uint64_t)frame.line << 32 | VMSCOPE_LINE_CELL_;
		thread->cells[count++].count = 1;
	}
	__atomic_store_n(&thread->cell_count, count, __ATOMIC_RELEASE);
}

VMSCOPE_INLINE_ struct vmscope_recent_ *vmscope_recent_of_(const struct vmscope_thread_ *thread,
							   unsigned op, const void *code,
							   uint64_t *tag)
{
	uint32_t pair = thread->previous_op << 16 | op;

	*tag = __atomic_load_n(&vmscope_state_.frees, __ATOMIC_RELAXED) | pair;
	return thread->recent +
	       (vmscope_scatter_((uintptr_t)code + pair) >> (64 - VMSCOPE_RECENT_BITS_));
}

VMSCOPE_INLINE_ void vmscope_count_cell_(struct vmscope_thread_ *thread, unsigned op, void *context,
					 const void *code, uint64_t offset)
{
	uint64_t key = (uint64_t)(code ? vmscope_function_(context, code) : 0) << 32 | op;
	uint32_t *slot;

	offset += vmscope_vm_.first_offset;
	key |= VMSCOPE_ON_(places)
		       ? offset >> 16 << 52 | (offset & 0xffff) << 16 | VMSCOPE_PLACE_CELL_
		       : thread->previous_op << 16;
	if (VMSCOPE_RARE_(thread->cell_count >= thread->cell_slots / 4) &&
	    !vmscope_grow_cells_(thread))
		return;
	slot = vmscope_cell_slot_(thread, key);
	if (VMSCOPE_RARE_(!*slot) && thread->cell_count < VMSCOPE_MAX_CELLS_ - 1)
		vmscope_add_cell_(thread, slot, key, context);
	thread->cells[*slot].count++;
	if (!(key & VMSCOPE_PLACE_CELL_)) {
		uint64_t tag;
		struct vmscope_recent_ *recent = vmscope_recent_of_(thread, op, code, &tag);

		recent->code = code;
		recent->tag = tag;
		recent->count = &thread->cells[*slot].count;
	}
	thread->previous_op = op;
	/* BPF copies all the cells, so the more there are, the less often it is asked to. */
	if (VMSCOPE_RARE_(!thread->until_fold--)) {
		thread->until_fold = VMSCOPE_OP_BATCH_ + 16 * thread->cell_count;
		vmscope_fold_(thread);
	}
}

/* A value is a run of TEXT events: 12 bytes each, with the length in bits 4 to 7 of `what`, bit 8
 * set on the value's first, and bit 9 if it was cut. An empty, cut value says that more follow. */
VMSCOPE_APART_ void vmscope_step_(struct vmscope_thread_ *thread, unsigned op, void *context,
				  int has_values, uint32_t offset)
{
	unsigned index;

	vmscope_put_(thread, vmscope_clock_(), offset, VMSCOPE_OP_ | op << 4);
	for (index = 0; has_values && vmscope_vm_.value && index <= VMSCOPE_MAX_VALUES_; index++) {
		char text[VMSCOPE_VALUE_BYTES_ + 12] = "";
		int size = vmscope_vm_.value(context, index, text, VMSCOPE_VALUE_BYTES_ + 1),
		    at = 0;
		uint32_t flags =
			size > VMSCOPE_VALUE_BYTES_ || index == VMSCOPE_MAX_VALUES_ ? 0x300 : 0x100;

		if (size < 0)
			break;
		size = index == VMSCOPE_MAX_VALUES_  ? 0
		       : size < VMSCOPE_VALUE_BYTES_ ? size
						     : (int)VMSCOPE_VALUE_BYTES_;
		do {
			struct vmscope_event_ bytes;

			memcpy(&bytes, text + at, 12);
			vmscope_put_(thread, bytes.time, bytes.level,
				     VMSCOPE_TEXT_ | flags |
					     (uint32_t)(size - at < 12 ? size - at : 12) << 4);
			flags &= ~0x100U;
		} while ((at += 12) < size);
	}
	vmscope_emit_(thread, 0, VMSCOPE_CLOCK_);
}

VMSCOPE_INLINE_ uint64_t *vmscope_counters_(void)
{
	static uint64_t nowhere[VMSCOPE_MAX_OPS_];
	struct vmscope_thread_ *thread = vmscope_block_();

	return thread ? thread->counts : nowhere;
}

VMSCOPE_APART_ void vmscope_any_op_(unsigned op, void *context, const void *code, uint32_t offset)
{
	struct vmscope_thread_ *thread = vmscope_block_();

	if (!thread)
		return;
	op = op < VMSCOPE_MAX_OPS_ ? op : VMSCOPE_MAX_OPS_ - 1;
	if (VMSCOPE_ON_(ops) && ++thread->counts[op] % VMSCOPE_OP_BATCH_ == 0)
		vmscope_fold_(thread);
	if (VMSCOPE_ON_(cells))
		vmscope_count_cell_(thread, op, context, code, offset);
	if (VMSCOPE_ON_(steps))
		vmscope_step_(thread, op, context, code != NULL, offset);
	if (VMSCOPE_ON_(sample) && --vmscope_own_.until_poll <= 0)
		vmscope_own_.until_poll = code ? (int32_t)vmscope_poll_(context) : 1;
}

/* The usual opcode of `ops --by function` takes one look-up, and saves no register. */
VMSCOPE_INLINE_ void vmscope_op_(unsigned op, void *context, const void *code, uint32_t offset)
{
	struct vmscope_thread_ *thread = vmscope_own_.thread;

	/* until_fold is 0 before the thread's first cell. */
	if (vmscope_raised_.opcode == (uint64_t)1 << 16 * VMSCOPE_SEM_cells &&
	    !VMSCOPE_ON_(places) && thread && thread->until_fold && op < VMSCOPE_MAX_OPS_) {
		uint64_t tag;
		struct vmscope_recent_ *recent = vmscope_recent_of_(thread, op, code, &tag);

		if (__builtin_expect(recent->tag == tag && recent->code == code && recent->count,
				     1)) {
			++*recent->count;
			thread->previous_op = op;
			thread->until_fold--;
			return;
		}
	}
	vmscope_any_op_(op, context, code, offset);
}

/* Threads may do this at once, or dispatch meanwhile: each entry always leads to its opcode. */
VMSCOPE_INLINE_ void vmscope_swap_(void **table, size_t count, void *const *plain,
				   void *const *counting, void *hook)
{
	uint64_t raised;
	size_t op;

	do {
		raised = vmscope_raised_.opcode;
		for (op = 0; op < count; op++)
			__atomic_store_n(&table[op],
					 !raised       ? plain[op]
					 : raised == 1 ? counting[op]
						       : hook,
					 __ATOMIC_RELAXED);
		__atomic_store_n(&vmscope_state_.swapped, raised, __ATOMIC_SEQ_CST);
	} while (raised != vmscope_raised_.opcode);
}

/* -- The life of the process -- */

/* Whenever any probe is detached, the kernel lowers the semaphores of children that have no tracer
 * yet. So the parent looks at `follow`, and the child waits before it runs any hook. */
VMSCOPE_STATIC_ void vmscope_before_fork_(void)
{
	pthread_mutex_lock(&vmscope_lock_);
	vmscope_state_.waiting = VMSCOPE_ON_(follow) ? VMSCOPE_WILL_WAIT_ : VMSCOPE_FREE_;
}

VMSCOPE_STATIC_ void vmscope_after_fork_(void)
{
	vmscope_state_.waiting = VMSCOPE_FREE_;
	pthread_mutex_unlock(&vmscope_lock_);
}

VMSCOPE_STATIC_ void vmscope_in_child_(void)
{
	struct vmscope_thread_ *thread;

	for (thread = vmscope_state_.threads; thread; thread = thread->next)
		thread->in_use = 0;
	if (vmscope_state_.has_key)
		pthread_setspecific(vmscope_state_.key, NULL);
	vmscope_own_.counts = NULL;
	vmscope_own_.thread = NULL;
	if (vmscope_state_.waiting == VMSCOPE_WILL_WAIT_)
		vmscope_await_tracer_();
	pthread_mutex_unlock(&vmscope_lock_);
}

VMSCOPE_INLINE_ void vmscope_start_(void)
{
	const char *awaited = getenv("VMSCOPE_AWAIT");

	vmscope_state_.instance = vmscope_clock_();
	pthread_atfork(vmscope_before_fork_, vmscope_after_fork_, vmscope_in_child_);
	if (awaited && strtoul(awaited, NULL, 10) == vmscope_syscall_(VMSCOPE_GETPID_, 0, NULL))
		vmscope_await_tracer_();
}

/* Hands BPF every partial batch, and says so: a tracer that misses this knows that it may lack
 * some. The last five sites are only there to own a semaphore. */
VMSCOPE_INLINE_ void vmscope_finish_(void)
{
	struct vmscope_thread_ *thread = vmscope_own_.thread;

	if (thread && VMSCOPE_ON_(frames))
		vmscope_put_(thread, vmscope_clock_(), 0, VMSCOPE_THREAD_);
	for (thread = __atomic_load_n(&vmscope_state_.threads, __ATOMIC_ACQUIRE); thread;
	     thread = thread->next) {
		vmscope_fold_(thread);
		vmscope_fire_frames_(thread);
	}
	if (vmscope_state_.has_key) /* after a dlclose(), its destructor would be gone */
		pthread_key_delete(vmscope_state_.key);
	VMSCOPE_FIRE_(finish, &vmscope_state_);
	VMSCOPE_FIRE_(steps, &vmscope_state_);
	VMSCOPE_FIRE_(eager, &vmscope_state_);
	VMSCOPE_FIRE_(follow, &vmscope_state_);
	VMSCOPE_FIRE_(adopt, &vmscope_state_);
	VMSCOPE_FIRE_(places, &vmscope_state_);
}

#pragma GCC diagnostic pop

/* The note holds the ABI's version, and the offsets from itself to the VM and to the state. */
/* clang-format off */
#define VMSCOPE_DEFINE(...)                                                                       \
	VMSCOPE_QUIET_                                                                            \
	__attribute__((used)) const struct vmscope_vm vmscope_vm_ = { __VA_ARGS__ };              \
	VMSCOPE_LOUD_                                                                             \
	__attribute__((used, section(".probes")))                                                 \
	volatile union vmscope_semaphores_ vmscope_raised_ = { { 0 } };                           \
	__attribute__((used)) struct vmscope_process_ vmscope_state_;                             \
	pthread_mutex_t vmscope_lock_ = PTHREAD_MUTEX_INITIALIZER;                                \
	__thread struct vmscope_local_ vmscope_own_ __attribute__((tls_model("initial-exec")));   \
	__attribute__((noinline))                                                                 \
	void vmscope_on_op_(unsigned op, void *context, const void *code, uint32_t offset)        \
	{ vmscope_op_(op, context, code, offset); }                                               \
	__attribute__((noinline)) void vmscope_on_enter_(void *context, const void *code,         \
		uint32_t level, unsigned argc, unsigned builtin)                                  \
	{ vmscope_enter_(context, code, level, argc, builtin); }                                  \
	__attribute__((noinline)) void vmscope_on_leave_(uint32_t level, unsigned kind)           \
	{ vmscope_leave_(level, kind); }                                                          \
	__attribute__((noinline)) uint32_t vmscope_on_poll_(void *context)                        \
	{ return vmscope_poll_(context); }                                                        \
	__attribute__((noinline)) void vmscope_on_builtin_(void *context, int leaving)            \
	{ vmscope_builtin_(context, leaving); }                                                   \
	__attribute__((noinline)) uint64_t *vmscope_on_counters_(void)                            \
	{ return vmscope_counters_(); }                                                           \
	__attribute__((noinline)) void vmscope_on_fold_(void)                                     \
	{ if (vmscope_own_.thread) vmscope_fold_(vmscope_own_.thread); }                          \
	__attribute__((noinline)) void vmscope_on_resume_(void *context)                          \
	{ vmscope_resume_(context); }                                                             \
	__attribute__((noinline))                                                                 \
	void vmscope_on_exit_(void *context, unsigned reason, unsigned op, uint64_t address)      \
	{ vmscope_exit_(context, reason, op, address); }                                          \
	__attribute__((noinline)) void vmscope_on_free_(const void *code)                         \
	{ vmscope_forget_(code); }                                                                \
	__attribute__((noinline)) void vmscope_on_swap_(void **table, size_t count,               \
		void *const *plain, void *const *counting, void *hook)                            \
	{ vmscope_swap_(table, count, plain, counting, hook); }                                   \
	__attribute__((destructor(101))) static void vmscope_on_finish_(void)                     \
	{ vmscope_finish_(); }                                                                    \
	__attribute__((constructor(101))) static void vmscope_on_start_(void)                     \
	{                                                                                         \
		__asm__ __volatile__(".pushsection .note.vmscope, \"a\", \"note\"\n"              \
			".balign 4\n"                                                             \
			".4byte 8, 12, 1\n"                                                       \
			".asciz \"vmscope\"\n"                                                    \
			"993: .4byte 1, vmscope_vm_ - 993b, vmscope_state_ - 993b\n"              \
			".popsection" : : : "memory");                                            \
		vmscope_start_();                                                                 \
	}                                                                                         \
	struct vmscope_vm
/* clang-format on */

#endif

/* C++ compilers warn of designated initializers, and of the fields that they leave out. */
#define VMSCOPE_QUIET_                                                                  \
	_Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wpedantic\"") \
		_Pragma("GCC diagnostic ignored \"-Wmissing-field-initializers\"")
#define VMSCOPE_LOUD_ _Pragma("GCC diagnostic pop")

#ifdef __cplusplus
}
#endif

#endif
