/* V8's deoptimisations. The probe is where the deoptimiser has found the code and starts to build
 * interpreter frames; no collection can run there. */
#include "bpf/core/tally.h"
#include "bpf/vm/v8/strings.h"

VM_CONFIG(struct v8_config);

/* The same in every supported version. */
#define DEOPTIMIZER_FUNCTION 8
#define DEOPTIMIZER_CODE 16
#define INPUT_BYTES 0
#define INPUT_PARAMETERS 8
#define ARRAY_LENGTH 8
#define ARRAY_DATA 16
#define WEAK_BIT 2
#define WRAPPER_SHARED 8
#define DEBUG_INFO_SCRIPT 24
#define SCRIPT_SOURCE 8
#define SCRIPT_NAME 16
#define SCRIPT_LINE_OFFSET 24
#define SCRIPT_ID 64
#define SCOPE_LOCAL_COUNT 24
#define SCOPE_HASHED_LOCALS 75 /* from this many, their names are one table */
#define SCOPE_HAS_CLASS (1 << 10)
#define SCOPE_HAS_NAME (3 << 12)
#define SCOPE_HAS_INFERRED_NAME (1 << 14)
#define FRAME_MARKER (-8) /* a JavaScript frame has its context here, any other its type */
#define FRAME_FUNCTION (-16)
#define FRAME_OUTER_EXIT (-64) /* in an entry frame: where JavaScript last called C++ */
#define MARKER_ENTRY 2
#define MARKER_CONSTRUCT_ENTRY 4
#define LONG_RECORD 3

#define MAX_RELOCATIONS (1 << 20)
#define NO_POSITION (-1)

struct walk {
	struct text text;
	__u64 bias;
	/* The relocations are read from `at` down to `end`. */
	__u64 at, end, pc, from;
	__u64 reason;
	__s32 position, inlining;
	__u64 data, fp;
	__u32 done;
};

_Static_assert(sizeof(struct walk) <= sizeof(((struct work *)0)->local), "the walk must fit");

static __always_inline struct walk *walk_of(struct work *w)
{
	return (struct walk *)w->local;
}

static __always_inline __u64 element(__u64 array, __u64 index)
{
	return field(array, ARRAY_DATA + index * 8);
}

/* The function's own name, or else the one that the parser inferred; 0 if it has neither. */
__noinline __u64 function_name(__u64 shared_info)
{
	__u64 scope = field(shared_info, vm.shared_name), at, name = 0;
	__u32 flags, locals;

	if (type_of(scope) != vm.scope_info_type)
		return scope;
	flags = field(scope, vm.layout.scope_flags);
	locals = small_integer(field(scope, SCOPE_LOCAL_COUNT));
	at = vm.layout.scope_locals + 8ULL * (locals + (locals < SCOPE_HASHED_LOCALS ? locals : 1));
	if (flags & SCOPE_HAS_CLASS)
		at += 8;
	if (flags & SCOPE_HAS_NAME) {
		name = field(scope, at);
		at += 16;
	}
	if (name & 1 && string_length(name))
		return name;
	return flags & SCOPE_HAS_INFERRED_NAME ? field(scope, at) : 0;
}

static __always_inline __u64 function_script(__u64 shared_info)
{
	__u64 script = field(shared_info, vm.shared_script);

	if (type_of(script) == vm.debug_info_type)
		script = field(script, DEBUG_INFO_SCRIPT);
	return type_of(script) == vm.script_type ? script : 0;
}

/* Inlined, because Linux 6.1 allows calls only eight deep. */
static __always_inline void send_function(struct work *w, __u64 id, __u64 shared_info, __u64 script)
{
	struct walk *walk = walk_of(w);
	struct v8_script facts = { 0 };

	text_send(w, id, V8_PART_NAME, function_name(shared_info));
	if (script) {
		text_send(w, id, V8_PART_FILE, field(script, SCRIPT_NAME));
		facts.line_offset = small_integer(field(script, SCRIPT_LINE_OFFSET));
		if (text_find(w, field(script, SCRIPT_SOURCE))) {
			facts.source = walk->text.chars - walk->bias;
			facts.wide = walk->text.wide;
		}
		code_send_value(w, id, V8_PART_SCRIPT, facts);
	}
	code_commit(w, id);
}

/* V8 itself works out line ends only when it has to print one. */
static __always_inline __u32 line_at(struct work *w, __u64 script, __u64 key, __s32 position)
{
	int line = -1;

	if (text_find(w, field(script, SCRIPT_SOURCE)))
		line = text_count_lines(w, key, position);
	if (line < 0)
		return V8_POSITION | position;
	line += 1 + small_integer(field(script, SCRIPT_LINE_OFFSET));
	return line > 0 && line < (int)V8_POSITION ? line : 0;
}

/* Ids rest on no address: a script has a number in its isolate, which belongs to one thread, and
 * a function has a number in its script. A builtin is known by its name's hash. */
__noinline int push_function(struct work *w, __u64 shared_info, __s32 position)
{
	__u64 script, key, id;

	if (!w || type_of(shared_info) != vm.shared_type)
		return false;
	script = function_script(shared_info);
	key = script ? mix(bpf_get_current_pid_tgid(), field(script, SCRIPT_ID))
		     : field(function_name(shared_info), STRING_HASH);
	id = code_id(mix(key, field(shared_info, vm.shared_flags) >> 32));
	if (!code_is_known(id))
		send_function(w, id, shared_info, script);
	return stack_push(w, id, script && position >= 0 ? line_at(w, script, key, position) : 0);
}

/* Seven bits a byte, lowest first, in units of 64 bytes of code. */
static __always_inline void take_jump(struct walk *walk, __u64 bytes)
{
	for (int i = 0; i < 4; i++, bytes >>= 8) {
		walk->pc += (bytes & 0x7f) << (6 + 7 * i);
		walk->at--;
		if (!(bytes & 0x80))
			break;
	}
}

static __always_inline void take_note(struct walk *walk, __u32 mode, __s32 value)
{
	if (vm.layout.noted_after_call && walk->pc != walk->from)
		return;
	if (mode == vm.layout.mode_position)
		walk->position = value;
	else if (mode == vm.layout.mode_inlining)
		walk->inlining = value;
	else if (mode == vm.layout.mode_reason)
		walk->reason = LABEL((__u8)value);
}

/* A short record is one byte, with a step of the pc. A long one is a mode, a step and data. */
static long next_relocation(__u32 step, struct work **context)
{
	struct walk *walk = walk_of(*context);
	__u64 bytes;
	__u32 mode;

	walk->done = walk->at <= walk->end;
	if (walk->done || !peek(&bytes, walk->at - 8))
		return 1;
	bytes = __builtin_bswap64(bytes);
	mode = (__u8)bytes >> 2;
	walk->at--;
	if ((bytes & 3) != LONG_RECORD) {
		walk->pc += mode;
		return 0;
	}
	if (mode == vm.layout.mode_jump) {
		take_jump(walk, bytes >> 8);
		return 0;
	}
	walk->pc += (__u8)(bytes >> 8);
	walk->at -=
		1 + (mode == vm.layout.mode_reason) + 4 * (vm.layout.modes_with_int >> mode & 1);
	walk->done = walk->pc >= walk->from + vm.layout.noted_after_call;
	if (!walk->done)
		take_note(walk, mode, bytes >> 16);
	return walk->done;
}

/* Finds the reason and the source position that the compiler noted for this exit. */
__noinline int find_exit(struct work *w, __u64 code)
{
	__u64 holder = vm.layout.code_stream ? field(code, vm.layout.code_stream) : code;
	__u64 relocations = field(holder, vm.layout.relocations);
	struct walk *walk = walk_of(w);
	struct work *context = w;

	if (!w || !relocations)
		return false;
	walk->end = relocations - 1 + ARRAY_DATA;
	walk->at = walk->end + small_integer(field(relocations, ARRAY_LENGTH));
	walk->pc = field(code, vm.layout.code_start);
	walk->position = walk->inlining = NO_POSITION;
	walk->reason = 0;
	bpf_loop(MAX_RELOCATIONS, next_relocation, &context, 0);
	return ONCE(walk->done);
}

/* An inlining is the packed position of its call, then its function's place among the literals. */
static long next_inlined(__u32 step, struct work **context)
{
	struct work *w = *context;
	struct walk *walk = walk_of(w);
	__u64 shared_info = element(walk->data, vm.shared_index), call = 0;
	__s32 position = walk->position, literal = -1;

	if (walk->inlining >= 0) {
		__u64 inlinings = element(walk->data, vm.inlinings_index);

		call = element(inlinings, 2ULL * walk->inlining);
		literal = element(inlinings, 2ULL * walk->inlining + 1);
	}
	if (literal >= 0)
		shared_info = element(element(walk->data, vm.literals_index), literal) & ~WEAK_BIT;
	else if (vm.layout.shared_is_wrapped)
		shared_info = field(shared_info, WRAPPER_SHARED);
	if (!push_function(w, shared_info, position))
		return 1;
	walk->done = walk->inlining < 0;
	walk->position = (call >> 1 & 0x3fffffff) - 1;
	walk->inlining = (call >> 31 & 0xffff) - 1;
	return walk->done;
}

static long next_caller(__u32 step, struct work **context)
{
	struct work *w = *context;
	struct walk *walk = walk_of(w);
	__u64 fp = walk->fp, marker, outer;
	bool entry;

	if (!peek(&marker, fp + FRAME_MARKER))
		return 1;
	if (marker & 1 &&
	    !push_function(w, field(peek_word(fp + FRAME_FUNCTION), vm.function_shared),
			   NO_POSITION))
		return 1;
	entry = marker == MARKER_ENTRY || marker == MARKER_CONSTRUCT_ENTRY;
	outer = peek_word(entry ? fp + FRAME_OUTER_EXIT : fp);
	walk->fp = outer;
	walk->done = entry && !outer;
	return outer <= fp;
}

static __always_inline bool push_frames(struct work *w)
{
	struct walk *walk = walk_of(w);
	struct work *context = w;

	walk->done = false;
	bpf_loop(MAX_DEPTH + 1, next_inlined, &context, 0);
	if (ONCE(walk->done)) {
		walk->done = false;
		bpf_loop(4 * MAX_DEPTH, next_caller, &context, 0);
	}
	if (!ONCE(walk->done) && w->stack.end != STACK_CUT)
		w->stack.end = STACK_FAILED;
	return ONCE(w->stack.depth);
}

/* The optimised frame is off the stack by now. The deoptimiser's copy of it ends with the caller's
 * frame pointer, the return address and the parameters. */
static __always_inline __u64 caller_fp(__u64 input)
{
	__u32 bytes = peek_word(input + INPUT_BYTES),
	      parameters = peek_word(input + INPUT_PARAMETERS);

	return peek_word(input + vm.layout.input_slots + bytes - 8ULL * parameters - 16);
}

PROBE(on_deopt)
{
	__u64 deoptimizer = ctx->di, code = peek_word(deoptimizer + DEOPTIMIZER_CODE);
	struct count_key key = { .native = peek_word(deoptimizer + vm.layout.deopt_from) };
	struct walk *walk = walk_of(w);
	__u8 lazy = peek_word(deoptimizer + vm.layout.deopt_kind);

	stack_begin(w);
	if (key.native && !peek_word(deoptimizer + DEOPTIMIZER_FUNCTION)) {
		key.detail = LABEL(vm.wasm_reason);
		tally_stack(w, &key, 1);
		return;
	}
	walk->bias = site_bias(ctx);
	walk->from = key.native;
	walk->data = field(code, vm.layout.code_data);
	walk->fp = caller_fp(peek_word(deoptimizer + vm.layout.deopt_input));
	if (!find_exit(w, code) || !push_frames(w)) {
		lose(LOSS_READ_FAILED, 1);
		return;
	}
	key.detail = lazy ? LABEL(vm.lazy_reason) : ONCE(walk->reason);
	tally_stack(w, &key, 1);
}
