/* HotSpot's deoptimisations. Both probes are on functions that a stub calls straight from the
 * compiled frame, so the walk starts at their return address. A frame's offset is its bytecode
 * index. Nothing here is in the Java heap, but classes can be unloaded, so names go out at once. */
#include "bpf/vm/hotspot/abi.h"
#include "bpf/core/tally.h"

VM_CONFIG(struct hotspot_config);

/* Bytes from the frame pointer. */
#define FRAME_SENDER_SP (-8)
#define FRAME_METHOD (-24)
#define FRAME_BYTECODE (-64)
#define FRAME_CALL_WRAPPER (-48)

#define HAS_LINE_TABLE 1
#define FREE_SEGMENT 0xff
#define MAX_HEAPS 4
#define MAX_HOPS 4096
#define UNREAD_SYMBOL_BYTES 512

struct walk {
	__u64 bias, interpreter, interpreter_bytes, call_stub_return;
	__u64 sp, fp, pc;
	__u64 nmethod;
	__u64 stream; /* the next number to decode */
	__u32 scope;  /* of the next frame that shares the nmethod's; 0 for none */
	__u32 done;
	__u64 segment_map, segment; /* while a blob is sought */
	__u32 low, high;	    /* while a pc is sought */
	__u64 native, bytecode;	    /* of the exit itself */
};

static __always_inline struct walk *walk_of(struct work *w)
{
	return (struct walk *)w->local;
}

/* 0 if it cannot be read. */
#define peek_as(type, address)                  \
	({                                      \
		type value_;                    \
		(void)peek(&value_, (address)); \
		value_;                         \
	})

static __always_inline __u64 pool_symbol(__u64 pool, __u16 index)
{
	return index ? peek_word(pool + vm.layout.pool_size + index * 8ULL) : 0;
}

/* A symbol in the class archive may be on a page that nothing has touched: the loader reads it. */
__noinline int send_symbol(struct work *w, __u64 id, __u32 part, __u64 symbol)
{
	__u16 length;

	if (!symbol)
		return 0;
	if (!peek(&length, symbol + vm.layout.symbol_length))
		length = UNREAD_SYMBOL_BYTES;
	return code_send(w, id, part, symbol + vm.layout.symbol_length,
			 vm.layout.symbol_body - vm.layout.symbol_length + length);
}

__noinline int send_method(struct work *w, __u64 id, __u64 constant, __u64 name, __u64 class)
{
	__u64 pool = peek_word(constant + vm.layout.constant_pool);
	__u64 lines =
		vm.layout.constant_size + peek_as(__u16, constant + vm.layout.constant_code_bytes);
	__u64 end = peek_as(__u32, constant + vm.layout.constant_words) * 8ULL;

	send_symbol(w, id, HOTSPOT_PART_NAME, name);
	send_symbol(w, id, HOTSPOT_PART_CLASS, class);
	send_symbol(w, id, HOTSPOT_PART_FILE,
		    pool_symbol(pool, peek_as(__u16, pool + vm.layout.pool_file)));
	if (peek_as(__u16, constant + vm.layout.constant_flags) & HAS_LINE_TABLE && end > lines)
		code_send(w, id, HOTSPOT_PART_LINES, constant + lines, end - lines);
	return code_commit(w, id);
}

/* The upper half of a symbol's first word is a random hash, which tells a reused address apart. */
static __always_inline __u64 mix_symbol(__u64 hash, __u64 symbol)
{
	return mix(hash, symbol ^ (__u64)peek_as(__u16, symbol + 2) << 48);
}

__noinline int push_method(struct work *w, __u64 method, __u32 index)
{
	__u64 constant = peek_word(method + vm.layout.method_constant);
	__u64 pool = peek_word(constant + vm.layout.constant_pool);
	__u64 name = pool_symbol(pool, peek_as(__u16, constant + vm.layout.constant_name));
	__u64 class = peek_word(peek_word(pool + vm.layout.pool_holder) + vm.layout.class_name);
	__u64 id = code_id(mix_symbol(mix_symbol(mix(method, constant), name), class));

	if (!w || !pool)
		return false;
	if (!code_is_known(id))
		send_method(w, id, constant, name, class);
	if (!w->stack.depth)
		walk_of(w)->bytecode = constant + vm.layout.constant_size + index;
	return stack_push(w, id, index);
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
	struct walk *walk = walk_of(w);
	struct work *context = w;

	if (!w || pc < low || pc >= peek_word(heap + vm.layout.heap_memory + vm.layout.space_high))
		return 0;
	shift = peek_as(__u32, heap + vm.layout.heap_shift);
	walk->segment_map = peek_word(heap + vm.layout.heap_map + vm.layout.space_low);
	walk->segment = (pc - low) >> shift;
	bpf_loop(MAX_HOPS, hop_back, &context, 0);
	return ONCE(walk->segment_map) ? low + (ONCE(walk->segment) << shift) + vm.layout.block_size
				       : 0;
}

static __always_inline __u64 find_blob(struct work *w, struct walk *walk)
{
	__u64 heaps = peek_word(walk->bias + vm.heaps), blob = 0;
	__u64 each = peek_word(heaps + vm.layout.array_data);
	__u32 count = peek_as(__u32, heaps + vm.layout.array_length);

	for (__u32 i = 0; i < MAX_HEAPS && i < count && !blob; i++)
		blob = find_in_heap(w, peek_word(each + i * 8), walk->pc);
	return blob;
}

/* An nmethod's descriptions of its safepoints are in the order of their addresses. */
static long halve(__u32 step, struct work **context)
{
	struct walk *walk = walk_of(*context);
	__u32 middle = (walk->low + walk->high) / 2;
	__u64 entry = walk->stream + (__u64)middle * vm.layout.pc_size;
	__s64 wanted = walk->pc - peek_word(walk->nmethod + vm.layout.blob_code);
	__s32 offset = peek_as(__s32, entry + vm.layout.pc_offset);

	if (offset == wanted) {
		walk->scope = peek_as(__u32, entry + vm.layout.pc_scope);
		return 1;
	}
	if (offset < wanted)
		walk->low = middle + 1;
	else
		walk->high = middle;
	return walk->low >= walk->high;
}

__noinline int enter_nmethod(struct work *w, __u64 nmethod)
{
	__u32 first = peek_as(__u32, nmethod + vm.layout.nmethod_pcs);
	__u32 end = peek_as(__u32, nmethod + vm.layout.nmethod_pcs_end);
	struct walk *walk = walk_of(w);
	struct work *context = w;

	if (!w)
		return false;
	if (first == end) /* the wrapper of a native method */
		return push_method(w, peek_word(nmethod + vm.layout.nmethod_method), 0);
	/* A frame that waits to be deoptimised returns to a handler, and keeps its own pc aside. */
	if (walk->pc == peek_word(nmethod + vm.layout.nmethod_handler) ||
	    walk->pc == peek_word(nmethod + vm.layout.nmethod_handle_handler))
		walk->pc = peek_word(walk->sp +
				     peek_as(__u32, nmethod + vm.layout.nmethod_original_pc));
	if (!walk->native)
		walk->native = walk->pc;
	walk->nmethod = nmethod;
	walk->stream = nmethod + first;
	walk->low = 0;
	walk->high = (end - first) / vm.layout.pc_size;
	bpf_loop(32, halve, &context, 0);
	return ONCE(walk->scope) != 0;
}

__noinline __u32 next_number(struct work *w)
{
	struct walk *walk = walk_of(w);
	__u64 bytes;
	__u32 sum = 0;

	if (!w)
		return 0;
	bytes = peek_word(walk->stream);
	for (int i = 0; i < HOTSPOT_NUMBER_BYTES; i++, bytes >>= 8) {
		sum += (__u32)(__u8)bytes << 6 * i;
		walk->stream++;
		if ((__u8)bytes < HOTSPOT_MORE)
			break;
	}
	return sum;
}

/* A scope is its caller's scope, its method's place in the metadata, and its index, which is -1
 * while a synchronized method is being entered. The last two are stored plus one. */
static __always_inline bool take_scope(struct work *w, struct walk *walk)
{
	__u64 metadata = walk->nmethod + peek_as(__u32, walk->nmethod + vm.layout.nmethod_metadata);
	__u64 method;
	__u32 index;

	walk->stream = peek_word(walk->nmethod + vm.layout.nmethod_scopes) + walk->scope;
	walk->scope = next_number(w);
	method = peek_word(metadata + (next_number(w) - 1) * 8ULL);
	index = next_number(w);
	return push_method(w, method, index ? index - 1 : 0);
}

/* Compiled code and stubs have frames of a fixed size, and need not keep a frame pointer. */
static __always_inline bool take_blob(struct work *w, struct walk *walk)
{
	__u64 blob = find_blob(w, walk);
	__s32 words = peek_as(__s32, blob + vm.layout.blob_frame_words);

	if (!blob || words <= 0 ||
	    (peek_word(blob) == walk->bias + vm.nmethod_vtable && !enter_nmethod(w, blob)))
		return false;
	walk->sp += words * 8ULL;
	walk->pc = peek_word(walk->sp - 8);
	walk->fp = peek_word(walk->sp - 16);
	return true;
}

static __always_inline bool take_interpreted(struct work *w, struct walk *walk)
{
	__u64 fp = walk->fp, method = peek_word(fp + FRAME_METHOD);
	__u64 code = peek_word(method + vm.layout.method_constant) + vm.layout.constant_size;
	__u64 index = peek_word(fp + FRAME_BYTECODE) - code;

	walk->sp = peek_word(fp + FRAME_SENDER_SP);
	walk->pc = peek_word(fp + 8);
	walk->fp = peek_word(fp);
	return push_method(w, method, index <= 0xffff ? index : 0);
}

/* The VM called Java here, and noted where Java had last called the VM, if it had. */
static __always_inline bool take_entry(struct walk *walk)
{
	__u64 anchor = peek_word(walk->fp + FRAME_CALL_WRAPPER) + vm.layout.wrapper_anchor;

	if (!peek(&walk->sp, anchor + vm.layout.anchor_sp))
		return false;
	walk->done = !walk->sp;
	walk->fp = peek_word(anchor + vm.layout.anchor_fp);
	walk->pc = peek_word(anchor + vm.layout.anchor_pc) ?: peek_word(walk->sp - 8);
	return !walk->done;
}

static long next_frame(__u32 step, struct work **context)
{
	struct work *w = *context;
	struct walk *walk = walk_of(w);

	if (walk->scope)
		return !take_scope(w, walk);
	if (walk->pc == walk->call_stub_return)
		return !take_entry(walk);
	if (walk->pc - walk->interpreter < walk->interpreter_bytes)
		return !take_interpreted(w, walk);
	return !take_blob(w, walk);
}

/* The interpreter rewrites some bytecodes in place; this gives the name that javap prints. */
static __always_inline __u64 send_opcode(struct work *w, struct walk *walk)
{
	__u32 opcode;
	__u8 rewritten;
	__u64 id;

	if (!peek(&rewritten, walk->bytecode) ||
	    !peek(&opcode, walk->bias + vm.java_opcodes + rewritten * 4ULL))
		return 0;
	id = code_id(mix(1, opcode));
	if (!code_is_known(id)) {
		code_send_string(w, id, HOTSPOT_PART_OPCODE,
				 peek_word(walk->bias + vm.opcode_names + opcode * 8ULL));
		code_commit(w, id);
	}
	return id;
}

/* A request that is not negative is the constant-pool index of a class to load. */
static __always_inline __u32 trap_reason(__s32 request)
{
	return request < 0 ? ~request >> 3 & 31 : vm.unloaded_reason;
}

PROBE(on_deopt)
{
	__u64 bias = site_bias(ctx), interpreter = peek_word(bias + vm.interpreter);
	struct walk *walk = walk_of(w);
	struct work *context = w;
	struct count_key key = { 0 };

	*walk = (struct walk){
		.bias = bias,
		.interpreter = peek_word(interpreter + vm.layout.queue_buffer),
		.interpreter_bytes = peek_as(__u32, interpreter + vm.layout.queue_limit),
		.call_stub_return = peek_word(bias + vm.call_stub_return),
		.sp = ctx->sp + 8,
		.pc = peek_word(ctx->sp),
	};
	stack_begin(w);
	bpf_loop(4 * MAX_DEPTH, next_frame, &context, 0);
	if (!ONCE(w->stack.depth)) {
		lose(LOSS_READ_FAILED, 1);
		return;
	}
	if (!ONCE(walk->done) && w->stack.end != STACK_CUT)
		w->stack.end = STACK_FAILED;
	key.op = send_opcode(w, walk);
	key.native = walk->native;
	key.detail = LABEL(site_value(ctx) == HOTSPOT_LAZY ? vm.lazy_reason : trap_reason(ctx->si));
	tally_stack(w, &key, 1);
}
