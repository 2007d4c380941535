/* Walks a Java thread through interpreted, compiled and native frames. A compiled frame is found in
 * the code cache by its address, and stands for each method that is inlined there. */
#pragma once

#define SHARES_MACHINE_STACK true

#include "bpf/core/memo.h"
#include "bpf/core/walk.h"
#include "bpf/tls.h"
#include "bpf/vm/hotspot/arch/arch.h"
#include "bpf/vm/hotspot/methods.h"

#define FREE_SEGMENT 0xff
#define MAX_HEAPS 4
#define MAX_HOPS 4096
#define MAX_LEAF_FRAMES 8
#define MAX_FRAME_BYTES (1 << 20)

struct walk {
	__u64 heaps, interpreter, interpreter_bytes, call_stub_return;
	__u64 sp, fp, pc; /* of the next frame; `sp` is 0 past the last */
	__u64 running;	  /* the interpreter's place in that frame, if it has not saved it */
	__u32 loose;	  /* `pc` need not be at a safepoint, as in the frame that a tick stopped */
	__u32 exact;	  /* frames whose place was one that the VM has described */

	/* The methods of the last compiled frame that are still to come. */
	__u64 nmethod;
	__u32 scope;	 /* of the next one; 0 for none */
	__u32 scopeless; /* its own method is next, at no known place */

	/* A virtual thread that has been resumed leaves its outer frames in chunks in the heap. */
	__u64 thread, barrier, entry;
	__u64 chunk, chunk_end; /* the next one; and of this one, or 0 while on the stack */

	__u64 instruction; /* its address, in the first frame that has a tier */
	__u32 in_java;

	__u64 stream;		    /* the next number to decode */
	__u64 segment_map, segment; /* while a blob is sought */
	__u32 low, high;	    /* while a pc is sought, */
	__s64 wanted;		    /* at this offset */
	__u64 native, bytecode;	    /* addresses in the first compiled frame and the first method */
};

static __always_inline struct walk *walk_of(struct work *w)
{
	return (struct walk *)w->local;
}

static __always_inline __u64 place_in(__u64 blob, const volatile struct hotspot_place *place)
{
	__u64 address = place->pointer ? peek_word(blob + place->pointer) : blob;

	if (place->offset)
		address += peek_as(__s32, blob + place->offset);
	return place->short_offset ? address + peek_as(__u16, blob + place->short_offset) : address;
}

/* A heap's map has a byte for each segment: how far to step back towards its block's start. */
static long hop_back(__u32 step, struct work **context)
{
	struct walk *walk = walk_of(*context);
	__u8 hop;

	if (!peek(&hop, walk->segment_map + walk->segment) || hop == FREE_SEGMENT) {
		walk->segment_map = 0;
		return 1;
	}
	walk->segment -= hop;
	return !hop;
}

__noinline __u64 find_in_heap(struct work *w, __u64 heap, __u64 pc)
{
	__u64 low = peek_word(heap + vm.layout.heap_memory + vm.layout.space_low), shift;
	struct work *context = w;
	struct walk *walk;

	if (!w || pc < low || pc >= peek_word(heap + vm.layout.heap_memory + vm.layout.space_high))
		return 0;
	walk = walk_of(w);
	shift = peek_as(__u32, heap + vm.layout.heap_shift) % 64;
	walk->segment_map = peek_word(heap + vm.layout.heap_map + vm.layout.space_low);
	walk->segment = (pc - low) >> shift;
	bpf_loop(MAX_HOPS, hop_back, &context, 0);
	return ONCE(walk->segment_map) ? low + (ONCE(walk->segment) << shift) + vm.layout.block_size
				       : 0;
}

/* The blob of the code cache that holds an address, or 0. */
__noinline __u64 find_blob(struct work *w, __u64 pc)
{
	__u64 each, blob = 0;
	__u32 count;

	if (!w)
		return 0;
	each = peek_word(walk_of(w)->heaps + vm.layout.array_data);
	count = peek_as(__u32, walk_of(w)->heaps + vm.layout.array_length);
	for (__u32 i = 0; i < MAX_HEAPS && i < count && !blob; i++)
		blob = find_in_heap(w, peek_word(each + i * 8ULL), pc);
	return blob;
}

/* No other kind of blob has so large a header. */
static __always_inline bool is_nmethod(__u64 blob)
{
	return blob && peek_as(__u16, blob + vm.layout.blob_header_size) == vm.layout.nmethod_size;
}

static __always_inline bool in_interpreter(const struct walk *walk, __u64 pc)
{
	return pc - walk->interpreter < walk->interpreter_bytes;
}

/* An nmethod's descriptions of its safepoints are in the order of their addresses. */
static long halve(__u32 step, struct work **context)
{
	struct walk *walk = walk_of(*context);
	__u32 middle = (walk->low + walk->high) / 2;
	__u64 entry = walk->stream + (__u64)middle * vm.layout.pc_size;

	if (peek_as(__s32, entry + vm.layout.pc_offset) < walk->wanted)
		walk->low = middle + 1;
	else
		walk->high = middle;
	return walk->low >= walk->high;
}

/* Finds the innermost scope at walk->pc. Between safepoints, that of the next one stands in. */
__noinline int enter_nmethod(struct work *w, __u64 nmethod)
{
	__u64 first = place_in(nmethod, &vm.layout.pcs),
	      end = place_in(nmethod, &vm.layout.pcs_end);
	struct work *context = w;
	struct walk *walk;
	__u64 found;

	if (!w)
		return false;
	walk = walk_of(w);
	walk->nmethod = nmethod;
	/* A frame that waits to be deoptimised returns to a handler, and keeps its own pc aside. */
	if (walk->pc == place_in(nmethod, &vm.layout.handler) ||
	    walk->pc == place_in(nmethod, &vm.layout.handle_handler))
		walk->pc = peek_word(walk->sp +
				     peek_as(__u32, nmethod + vm.layout.nmethod_original_pc));
	if (!walk->native)
		walk->native = walk->pc;
	if (first < end) {
		walk->wanted = walk->pc - place_in(nmethod, &vm.layout.code);
		walk->stream = first;
		walk->low = 0;
		walk->high = (end - first) / vm.layout.pc_size;
		bpf_loop(32, halve, &context, 0);
		found = first + (__u64)ONCE(walk->low) * vm.layout.pc_size;
		if (found < end &&
		    (walk->loose || peek_as(__s32, found + vm.layout.pc_offset) == walk->wanted))
			walk->scope = peek_as(__u32, found + vm.layout.pc_scope);
	}
	walk->scopeless = !walk->scope;
	walk->exact += !walk->loose && walk->scope;
	return walk->scope || walk->loose || first == end; /* as in a native method's wrapper */
}

__noinline __u32 next_number(struct work *w)
{
	struct walk *walk;
	__u64 bytes;
	__u32 sum = 0;

	if (!w)
		return 0;
	walk = walk_of(w);
	bytes = peek_word(walk->stream);
	for (int i = 0; i < HOTSPOT_NUMBER_BYTES; i++, bytes >>= 8) {
		sum += ((__u8)bytes - vm.number_bias) << 6 * i;
		walk->stream++;
		if ((__u8)bytes < HOTSPOT_MORE)
			break;
	}
	return sum;
}

static __always_inline enum step give_method(struct work *w, __u64 constant, __u32 index,
					     enum tier tier)
{
	if (!w->tier && peek_as(__u16, constant + vm.layout.constant_code_bytes)) {
		w->tier = tier;
		w->instruction = index;
		walk_of(w)->instruction = constant + vm.layout.constant_size + index;
	}
	w->frame = (struct raw_frame){ method_id(w, constant), index };
	if (!walk_of(w)->bytecode)
		walk_of(w)->bytecode = constant + vm.layout.constant_size + index;
	return w->frame.code ? STEP_FRAME : STEP_FAILED;
}

/* A scope is its caller's scope, its method's place in the metadata, and its index, which is -1
 * while a synchronized method is being entered. The last two are stored plus one. */
static __always_inline enum step take_scope(struct work *w, struct walk *walk)
{
	__u64 method = walk->nmethod + vm.layout.nmethod_method;
	__u32 index = HOTSPOT_NO_INDEX;

	if (!walk->scopeless) {
		walk->stream = place_in(walk->nmethod, &vm.layout.scopes) + walk->scope;
		walk->scope = next_number(w);
		method = place_in(walk->nmethod, &vm.layout.metadata) + (next_number(w) - 1) * 8ULL;
		index = (next_number(w) ?: 1) - 1;
	}
	walk->scopeless = false;
	return give_method(w, peek_word(peek_word(method) + vm.layout.method_constant), index,
			   TIER_COMPILED);
}

/* In a chunk, a pointer into the stack is a distance in words from `base`. */
static __always_inline __u64 stack_pointer(const struct walk *walk, __u64 slot, __u64 base)
{
	return walk->chunk_end ? base + peek_word(slot) * 8 : peek_word(slot);
}

/* Moves to the frame whose stack pointer is `sp`, and whose call has saved the frame pointer. */
static __always_inline void return_to(struct walk *walk, __u64 sp)
{
	walk->sp = sp;
	walk->pc = peek_return(sp - SAVED_PC);
	walk->fp = stack_pointer(walk, sp - SAVED_FP, sp - SAVED_FP);
	walk->loose = false;
}

/* Compiled code and stubs have frames of a fixed size, and need not keep a frame pointer. */
static __always_inline enum step take_blob(struct work *w, struct walk *walk)
{
	__u64 pc = walk->pc, blob;
	__s32 words;

	/* The code around the address tells if other code has taken its place. */
	if (w->memo.age && !walk->loose &&
	    memo_recall(w, mix(pc + peek_word(pc), peek_word(pc - sizeof(pc))))) {
		walk->exact++;
		return_to(walk, walk->sp + w->memo.fact * 8ULL);
		return STEP_HIDDEN;
	}
	blob = find_blob(w, pc);
	w->memo.fact = words = peek_as(__s32, blob + vm.layout.blob_frame_words);
	if (!blob || words <= 0 || (is_nmethod(blob) && !enter_nmethod(w, blob)))
		return STEP_FAILED;
	if (walk->pc != pc || !walk->scope)
		w->memo.question = 0;
	return_to(walk, walk->sp + words * 8ULL);
	return STEP_HIDDEN;
}

static __always_inline void leave_interpreted(struct walk *walk, __u64 sender_sp)
{
	walk->sp = sender_sp;
	walk->pc = peek_return(walk->fp + FRAME_RETURN);
	walk->fp = stack_pointer(walk, walk->fp, walk->fp);
	walk->running = 0;
	walk->loose = false;
}

static __always_inline enum step take_interpreted(struct work *w, struct walk *walk)
{
	__u64 constant = peek_word(peek_word(walk->fp + FRAME_METHOD) + vm.layout.method_constant);
	__u64 code = constant + vm.layout.constant_size, index = walk->running - code;
	__u16 size = peek_as(__u16, constant + vm.layout.constant_code_bytes);
	__u64 sender_sp = stack_pointer(walk, walk->fp + FRAME_SENDER_SP, walk->fp);

	if (index >= size)
		index = peek_word(walk->fp + FRAME_BYTECODE) - code;
	if (walk->chunk_end &&
	    stack_pointer(walk, walk->fp + FRAME_LOCALS, walk->fp) + 8 >= walk->chunk_end)
		sender_sp = walk->chunk_end;
	if (FRAMES_OVERLAP && walk->fp - sender_sp < MAX_FRAME_BYTES)
		sender_sp = walk->fp + SAVED_FP;
	if ((size && index >= size) || sender_sp <= walk->fp || walk->fp < walk->sp)
		return STEP_FAILED;
	walk->exact += !walk->loose;
	leave_interpreted(walk, sender_sp);
	return give_method(w, constant, size ? index : HOTSPOT_NO_INDEX, TIER_INTERPRETED);
}

/* An anchor notes where Java last called the VM or native code, if it has. */
static __always_inline bool take_anchor(struct walk *walk, __u64 anchor)
{
	if (!peek(&walk->sp, anchor + vm.layout.anchor_sp))
		return false;
	walk->fp = peek_word(anchor + vm.layout.anchor_fp);
	walk->pc = peek_word(anchor + vm.layout.anchor_pc) ?: peek_return(walk->sp - SAVED_PC);
	return true;
}

/* The VM called Java here. */
static __always_inline enum step take_entry(struct work *w, struct walk *walk)
{
	__u64 wrapper = peek_word(walk->fp + FRAME_CALL_WRAPPER);

	walk->loose = false;
	unwind_past(w, walk->fp);
	return wrapper - walk->fp < MAX_FRAME_BYTES &&
			       take_anchor(walk, wrapper + vm.layout.wrapper_anchor)
		       ? STEP_NATIVE_BOUNDARY
		       : STEP_FAILED;
}

/* Both read a field of a Java object, by the variable that holds its offset. */
static __always_inline __u64 chunk_field(const struct work *w, __u64 object, __u64 variable)
{
	return object + peek_as(__u32, w->thread.bias + variable);
}

static __always_inline __u64 chunk_link(const struct work *w, __u64 object, __u64 variable)
{
	__u64 bias = w->thread.bias, link = peek_word(chunk_field(w, object, variable));

	if (!peek_as(__u8, bias + vm.chunks.compresses))
		return link;
	link = (__u32)link;
	return link ? peek_word(bias + vm.chunks.base) +
			       (link << peek_as(__u32, bias + vm.chunks.shift) % 64)
		    : 0;
}

/* Goes to the next chunk, and after the last to the frame that mounted the virtual thread. */
__noinline int take_chunk(struct work *w)
{
	struct walk *walk;
	__u64 start;

	if (!w || !vm.chunks.barrier)
		return STEP_FAILED;
	walk = walk_of(w);
	if (!walk->chunk_end) {
		walk->entry = peek_word(walk->entry ? walk->entry + ENTRY_PARENT
						    : walk->thread + vm.chunks.entry);
		walk->chunk =
			chunk_link(w, peek_word(walk->entry + ENTRY_CONTINUATION), vm.chunks.tail);
		if (!walk->chunk || walk->entry - walk->sp >= MAX_FRAME_BYTES)
			return STEP_FAILED;
	}
	if (!walk->chunk) {
		walk->chunk_end = 0;
		walk->sp = walk->entry;
		walk->pc = peek_word(w->thread.bias + vm.chunks.entry_return);
		return STEP_HIDDEN;
	}
	start = chunk_field(w, walk->chunk, vm.chunks.stack);
	walk->chunk_end =
		start + peek_as(__u32, chunk_field(w, walk->chunk, vm.chunks.bottom)) * 8ULL;
	return_to(walk, start + peek_as(__u32, chunk_field(w, walk->chunk, vm.chunks.sp)) * 8ULL);
	walk->chunk = chunk_link(w, walk->chunk, vm.chunks.parent);
	return walk->chunk_end > start ? STEP_HIDDEN : STEP_FAILED;
}

static __always_inline enum step walk_step(struct work *w)
{
	struct walk *walk = walk_of(w);

	if (walk->scope || walk->scopeless)
		return take_scope(w, walk);
	memo_settle(w);
	if (!walk->sp)
		return STEP_END;
	if (vm.chunks.barrier && (walk->chunk_end ? walk->sp + SAVED_FP >= walk->chunk_end
						  : walk->pc && walk->pc == walk->barrier))
		return take_chunk(w);
	if (walk->pc == walk->call_stub_return)
		return take_entry(w, walk);
	return in_interpreter(walk, walk->pc) ? take_interpreted(w, walk) : take_blob(w, walk);
}

static __always_inline void walk_reset(struct walk *walk, const struct thread_ref *thread)
{
	__u64 queue = peek_word(thread->bias + vm.layout.interpreter);

	*walk = (struct walk){
		.heaps = peek_word(thread->bias + vm.layout.heaps),
		.interpreter = peek_word(queue + vm.layout.queue_buffer),
		.interpreter_bytes = peek_as(__u32, queue + vm.layout.queue_limit),
		.call_stub_return = peek_word(thread->bias + vm.layout.call_stub_return),
		.barrier = vm.chunks.barrier ? peek_word(thread->bias + vm.chunks.barrier) : 0,
		.sp = REGS_STACK(&thread->regs),
		.fp = REGS_FRAME(&thread->regs),
		.pc = REGS_PC(&thread->regs),
	};
}

#define CALL_PUSHES (HAS_LINK_REGISTER ? 0 : SAVED_PC)

static __always_inline __u64 frameless_return(struct work *w)
{
	return HAS_LINK_REGISTER ? REGS_LINK(&w->thread.regs) : peek_word(walk_of(w)->sp);
}

/* From a place where nothing has been pushed since the call. */
static __always_inline void leave_frameless(struct work *w)
{
	walk_of(w)->pc = frameless_return(w);
	walk_of(w)->sp += CALL_PUSHES;
}

/* At the first instruction of a function of the VM that generated code has called. */
static __always_inline void walk_begin_called(struct work *w, const struct thread_ref *thread)
{
	walk_reset(walk_of(w), thread);
	leave_frameless(w);
}

/* A frame that is still being filled in is not the method's yet, and its time is the caller's. */
static __always_inline void begin_interpreted(struct walk *walk, const struct thread_ref *thread)
{
	__u64 bytecode = HOTSPOT_BYTECODE(&thread->regs);

	walk->running = bytecode;
	if (walk->sp > walk->fp + FRAME_FIXED_END && walk->sp <= walk->fp)
		leave_interpreted(walk, walk->sp < walk->fp ? peek_word(walk->fp + FRAME_SENDER_SP)
							    : bytecode);
}

static __always_inline void begin_compiled(struct work *w, struct walk *walk, __u64 nmethod)
{
	int state = frame_state_at(place_in(nmethod, &vm.layout.entry), walk->pc);

	if (state == FRAME_WHOLE) {
		walk->pc++; /* a safepoint's address is that of the instruction after it */
		return;
	}
	walk->nmethod = nmethod;
	walk->scopeless = true;
	walk->loose = false;
	if (state == FRAME_PC_AND_FP) {
		return_to(walk, walk->sp + SAVED_FP);
		return;
	}
	if (state == FRAME_FP_UNSAVED)
		walk->sp +=
			peek_as(__s32, nmethod + vm.layout.blob_frame_words) * 8ULL - CALL_PUSHES;
	leave_frameless(w);
}

/* Whether Java code can have left this as a return address. */
__noinline int is_java_return(struct work *w, __u64 address)
{
	return w && (in_interpreter(walk_of(w), address) ||
		     (is_nmethod(find_blob(w, address)) && follows_call(address)));
}

/* Stubs, and the functions of C that Java calls with no anchor, either have no frame or keep the
 * frame pointer. Their time is that of the method that called them. */
static __always_inline bool begin_in_leaf(struct work *w, struct walk *walk)
{
	bool has_saved_link =
		HAS_LINK_REGISTER && frameless_return(w) == peek_return(walk->fp + FRAME_RETURN);

	if (!has_saved_link && is_java_return(w, frameless_return(w))) {
		leave_frameless(w);
		return true;
	}
	for (int i = 0; i < MAX_LEAF_FRAMES && walk->fp - walk->sp < MAX_FRAME_BYTES; i++) {
		return_to(walk, walk->fp + SAVED_FP);
		walk->loose = true;
		if (is_java_return(w, walk->pc))
			return true;
	}
	return false;
}

/* The collector's threads are no JavaThreads, and have something else in that field. */
static __always_inline bool is_java_thread(__u64 thread)
{
	return thread &&
	       peek_as(__u32, thread + vm.layout.thread_terminated) == vm.layout.not_terminated;
}

static __always_inline bool walk_begin(struct work *w, const struct thread_ref *thread)
{
	__u64 java = tls_read(&vm.thread, thread), anchor = java + vm.layout.thread_anchor, blob;
	struct walk *walk = walk_of(w);

	walk_reset(walk, thread);
	if (!is_java_thread(java)) {
		walk->sp = 0;
		return true;
	}
	walk->thread = java;
	walk->loose = true;
	if (peek_word(anchor + vm.layout.anchor_sp) ||
	    peek_as(__u32, java + vm.layout.thread_state) != vm.layout.in_java)
		return take_anchor(walk, anchor);
	walk->in_java = true;
	if (in_interpreter(walk, walk->pc)) {
		begin_interpreted(walk, thread);
		return true;
	}
	blob = find_blob(w, walk->pc);
	if (!is_nmethod(blob))
		return begin_in_leaf(w, walk);
	begin_compiled(w, walk, blob);
	return true;
}
