/* HotSpot: deoptimisations, and sampled stacks and opcodes. */
#include "bpf/vm/hotspot/walk.h"
#include "bpf/core/sample.h"

#define LOCK_WORDS 2 /* a Mutex has its owner in one of the first */

/* A request that is not negative is the constant-pool index of a class to load. */
static __always_inline __u32 trap_reason(__s32 request)
{
	if (request >= 0)
		return vm.layout.unloaded_reason;
	return (__u32)~request >> vm.layout.reason_shift & ((1U << vm.layout.reason_bits) - 1);
}

/* Both sites are functions that a stub calls straight from the compiled frame. */
PROBE(on_deopt)
{
	struct walk *walk = walk_of(w);
	struct count_key key = { 0 };
	__u8 opcode;

	walk_begin_called(w, thread_at_probe(w, ctx, 0));
	walk->thread = REGS_ARG1(ctx);
	stack_begin(w);
	walk_frames(w);
	if (!ONCE(w->stack.depth)) {
		lose(LOSS_READ_FAILED, 1);
		return;
	}
	if (peek(&opcode, walk->bytecode))
		key.op = LABEL(opcode);
	key.place = walk->native;
	key.detail = LABEL(site_value(ctx) == HOTSPOT_LAZY ? vm.lazy_reason
							   : trap_reason(REGS_ARG2(ctx)));
	tally_stack(w, &key, 1);
}

#define IS_NAMED(name, start) (((name) & ~0ULL >> 8 * (9 - sizeof(start))) == text_word(start))

static __always_inline __u64 text_word(const char *text)
{
	__u64 word = 0;

	for (int i = 0; i < 8 && text[i]; i++)
		word |= (__u64)text[i] << 8 * i;
	return word;
}

static __always_inline bool has_stopped_the_world(const struct work *w)
{
	return vm.layout.gc_active &&
	       peek_as(__u8, peek_word(w->thread.bias + vm.layout.heap) + vm.layout.gc_active);
}

/* The collectors and the compilers have threads of their own, which the VM names. */
static __always_inline enum own_work current_work(struct work *w)
{
	__u64 name[2];

	if (walk_of(w)->sp || bpf_get_current_comm(name, sizeof(name)))
		return WORK_NONE;
	if (walk_of(w)->thread)
		return IS_NAMED(*name, "C1 Compi") || IS_NAMED(*name, "C2 Compi") ||
				       IS_NAMED(*name, "JVMCI")
			       ? WORK_JIT
			       : WORK_NONE;
	if (!tls_read(&vm.thread, &w->thread))
		return WORK_NONE;
	if (IS_NAMED(*name, "VM Threa"))
		return has_stopped_the_world(w) ? WORK_GC : WORK_NONE;
	return IS_NAMED(*name, "GC ") || IS_NAMED(*name, "G1 ") || IS_NAMED(*name, "Z") ||
			       IS_NAMED(*name, "X") || IS_NAMED(*name, "Shenando") ||
			       IS_NAMED(*name, "CMS ") || IS_NAMED(*name, "ParGC")
		       ? WORK_GC
		       : WORK_NONE;
}

/* The thread that asked for a pause holds the heap's lock, and keeps still until it is over. */
static __always_inline void begin_at_cause(struct work *w)
{
	__u64 lock = peek_word(w->thread.bias + vm.heap_lock);
	struct walk *walk = walk_of(w);

	for (int i = 0; i < LOCK_WORDS && !walk->thread; i++) {
		__u64 owner = peek_word(lock + i * 8ULL);

		if (is_java_thread(owner))
			walk->thread = owner;
	}
	if (walk->thread && !take_anchor(walk, walk->thread + vm.layout.thread_anchor))
		walk->sp = 0;
	walk->loose = true;
}

/* Where a walk starts is partly a guess, which the first frame at a described place confirms. If it
 * fails after that, the inner frames are true. */
SAMPLER(sample_stack)
{
	struct walk *walk = walk_of(w);

	if (sample_begin(w)) {
		enum own_work work = current_work(w);

		if (work == WORK_GC && vm.heap_lock && !settings.native && has_stopped_the_world(w))
			begin_at_cause(w);
		if (walk->sp && !walk->in_java)
			w->tier = TIER_BUILTIN;
		memo_begin(w);
		sample_frames(w, work);
	}
	sample_count(w, ONCE(walk->exact) || w->own_work);
}

SAMPLER(sample_op)
{
	__u8 opcode;

	if (!sample_innermost(w))
		return;
	if (w->tier == TIER_COMPILED)
		tally_op(w, LABEL(vm.compiled_op), w->frame.code, w->frame.offset, NO_INSTRUCTION);
	else if (peek(&opcode, walk_of(w)->instruction) && opcode < vm.compiled_op)
		tally_op(w, LABEL(opcode), w->frame.code, w->frame.offset, w->instruction);
	else
		lose(LOSS_READ_FAILED, w->weight);
}
