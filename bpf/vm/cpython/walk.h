/* Reads the interrupted thread's own frames in CPython, and identifies their code objects. */
#pragma once

#include "bpf/vm/cpython/abi.h"
#include "bpf/core/code.h"
#include "bpf/core/thread.h"

VM_CONFIG(struct cpython_config);

/* glibc's struct pthread on x86-64. */
#define GLIBC_DTV 8
#define GLIBC_SPECIFIC 0x510
#define GLIBC_KEYS_PER_BLOCK 32

#define OBJECT_SIZE 16	   /* ob_size */
#define BYTES_DATA 32	   /* ob_sval */
#define STACKREF_TAGS 3	   /* since 3.14 a frame's references are tagged */
#define FIRST_C_OWNER 3	   /* frames with this owner or a later one stand for C code */
#define FRAME_STACK_TOP 64 /* in 3.11 */
#define FRAME_IS_ENTRY 68  /* in 3.11 */
#define CHUNK_WORDS 16
#define HASHED_LINE_BYTES 256

/* Lives in work.local. */
struct cursor {
	__u64 next; /* the frame to read next */
	__u64 code_address, id;
	__u64 offset; /* of the instruction, in bytes */
	__u64 hash, data, size;
	__u64 frame[10], chunk[CHUNK_WORDS];
	union {
		__u64 code[26];
		struct pt_regs regs; /* until the first frame is read */
	};
	__u32 called_from_c, done;
	struct {
		__u64 fields, value, start;
	} entry; /* of an exception table */
};

_Static_assert(sizeof(struct cursor) <= sizeof(((struct work *)0)->local), "cursor too large");

#define FIELD(type, copy, offset) (*(type *)((char *)(copy) + (offset)))

static __always_inline struct cursor *cursor_of(struct work *w)
{
	return (struct cursor *)w->local;
}

/* The state bound to this thread, whether or not it holds the GIL. 0 if there is none. */
static __always_inline __u64 thread_state(__u64 bias)
{
	__u64 thread = thread_pointer(), index[2], block;
	struct {
		__u32 created, number;
	} key;

	if (vm.slot.kind == CPYTHON_SLOT_STATIC_TLS)
		return peek_word(thread + vm.slot.offset);
	if (vm.slot.kind == CPYTHON_SLOT_DYNAMIC_TLS) {
		if (!peek(&index, bias + vm.slot.address))
			return 0;
		block = peek_word(peek_word(thread + GLIBC_DTV) + 16 * index[0]);
		return peek_word(block + index[1] + vm.slot.offset);
	}
	if (!peek(&key, bias + vm.slot.address - sizeof(key.created)) || !key.created)
		return 0;
	block = peek_word(thread + GLIBC_SPECIFIC + 8 * (key.number / GLIBC_KEYS_PER_BLOCK));
	return block ? peek_word(block + 16 * (key.number % GLIBC_KEYS_PER_BLOCK) + 8) : 0;
}

/* The struct that points to the thread's innermost frame, or 0. */
static __always_inline __u64 frame_holder(__u64 state)
{
	return state && vm.at.cframe ? peek_word(state + vm.at.cframe) : state;
}

static __always_inline __u64 innermost_frame(__u64 holder)
{
	return holder ? peek_word(holder + vm.at.current_frame) : 0;
}

static __always_inline void cursor_start(struct cursor *c, __u64 frame)
{
	c->next = frame;
	c->code_address = c->id = c->done = 0;
	c->called_from_c = true;
}

enum cursor_step {
	CURSOR_FAILED,
	CURSOR_HIDDEN, /* a frame of the interpreter's own, which tracebacks leave out too */
	CURSOR_FUNCTION,
};

/* In 3.11 a new frame can be current while it still leads to the caller of the last frame that lay
 * there. The true caller of an inlined call has saved its stack pointer. */
static __always_inline bool follows_callee(struct cursor *c)
{
	bool fits = c->called_from_c || FIELD(__s32, c->frame, FRAME_STACK_TOP) >= 0;

	c->called_from_c = FIELD(__u8, c->frame, FRAME_IS_ENTRY);
	return fits;
}

/* Reads the next frame outwards, and its code object. */
static __always_inline enum cursor_step cursor_step(struct cursor *c)
{
	__u64 code, units;
	__s64 offset;

	if (bpf_probe_read_user(c->frame, vm.at.owner + 1, (void *)c->next))
		return CURSOR_FAILED;
	c->next = FIELD(__u64, c->frame, vm.at.previous);
	if (vm.at.has_entry_frames) {
		c->called_from_c = FIELD(__u8, c->frame, vm.at.owner) >= FIRST_C_OWNER;
		if (c->called_from_c)
			return CURSOR_HIDDEN;
	} else if (!follows_callee(c)) {
		return CURSOR_FAILED;
	}
	code = FIELD(__u64, c->frame, vm.at.executable) & ~(__u64)STACKREF_TAGS;
	if (code != c->code_address) {
		c->code_address = code;
		c->id = 0;
		if (bpf_probe_read_user(c->code, vm.at.bytecode, (void *)code))
			return CURSOR_FAILED;
	}
	/* A frame that is half built or half gone fails this. One that has not started may point
	 * just before its first instruction. */
	units = FIELD(__u64, c->code, OBJECT_SIZE);
	offset = FIELD(__u64, c->frame, vm.at.instruction) - code - vm.at.bytecode;
	if (units >> 30 || offset < -2 || offset > (__s64)units * 2)
		return CURSOR_FAILED;
	c->offset = offset < 0 ? 0 : offset;
	/* The shim that checks what __init__ returned has no traceable instruction. */
	return FIELD(__u32, c->code, vm.at.first_traceable) < units ? CURSOR_FUNCTION
								    : CURSOR_HIDDEN;
}

/* Sets the cursor's data and size to the contents of a str or a bytes object. */
static __always_inline void locate(struct cursor *c, __u64 object, bool text, __u64 limit)
{
	struct cpython_head *head = (struct cpython_head *)c->chunk;

	c->data = object + (text ? vm.at.ascii_text : BYTES_DATA);
	/* The names in frozen modules can lie in pages of the binary that were never touched. They
	 * are ASCII, and the loader can read them. */
	if (bpf_probe_read_user(head, text ? sizeof(*head) : BYTES_DATA, (void *)object)) {
		c->size = limit < PIECE_BYTES ? limit : PIECE_BYTES;
		return;
	}
	c->size = head->length * (text ? CPYTHON_CHAR_BYTES(head->state) : 1);
	c->hash = mix(c->hash + c->size, head->length);
	if (c->size > limit)
		c->size = limit;
	if (text && !(head->state & CPYTHON_COMPACT))
		c->data = peek_word(object + vm.at.compact_text);
	else if (text && !(head->state & CPYTHON_ASCII))
		c->data = object + vm.at.compact_text;
}

static long hash_chunk(__u32 index, struct work **context)
{
	struct cursor *c = cursor_of(*context);
	__u64 size = ONCE(c->size), hash = c->hash;

	barrier_var(size);
	if (size > sizeof(c->chunk))
		size = sizeof(c->chunk);
	__builtin_memset(c->chunk, 0, sizeof(c->chunk));
	if (bpf_probe_read_user(c->chunk, size, (void *)c->data)) {
		c->hash = mix(hash, c->data);
		return 1;
	}
	for (int i = 0; i < CHUNK_WORDS && i * sizeof(__u64) < size; i++)
		hash = mix(hash, c->chunk[i]);
	c->hash = hash;
	c->data += size;
	c->size -= size;
	return !c->size;
}

__noinline int hash_object(struct work *w, __u64 object, bool text)
{
	if (!w)
		return 0;
	locate(cursor_of(w), object, text, text ? CPYTHON_MAX_TEXT_BYTES : HASHED_LINE_BYTES);
	bpf_loop(CPYTHON_MAX_TEXT_BYTES / (CHUNK_WORDS * 8), hash_chunk, &w, 0);
	return 0;
}

__noinline int send_object(struct work *w, __u64 object, __u32 part)
{
	bool text = part != CPYTHON_PART_LINES;
	struct cursor *c;

	if (!w)
		return 0;
	c = cursor_of(w);
	locate(c, object, text, text ? CPYTHON_MAX_TEXT_BYTES : MAX_PART_BYTES);
	code_send(w, c->id, part, object, text ? sizeof(struct cpython_head) : BYTES_DATA);
	code_send(w, c->id, part + 1, c->data, c->size);
	return 0;
}

/* Saves hashing the names again, where code objects have a serial number. `check` is the key
 * XOR the id, so that an entry torn by two threads matches nothing. */
struct remembered_id {
	__u64 check, id;
};

#define REMEMBERED_IDS 8192

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, REMEMBERED_IDS);
	__type(key, __u32);
	__type(value, struct remembered_id);
} remembered_ids SEC(".maps");

/* The id rests on contents alone: CPython reuses the addresses of freed code at once, and the same
 * source compiled again should be the same function. */
static __always_inline __u64 content_id(struct work *w)
{
	struct cursor *c = cursor_of(w);
	__u32 version = vm.at.version ? FIELD(__u32, c->code, vm.at.version) : 0;
	__u64 key = mix(mix(version, c->code_address), FIELD(__u64, c->code, vm.at.qualname));
	__u32 index = key % REMEMBERED_IDS;
	struct remembered_id *entry = version ? bpf_map_lookup_elem(&remembered_ids, &index) : NULL;
	__u64 id = entry ? ONCE(entry->id) : 0;

	if (entry && (entry->check ^ id) == key)
		return id;
	c->hash = FIELD(__u32, c->code, vm.at.first_line);
	hash_object(w, FIELD(__u64, c->code, vm.at.qualname), true);
	hash_object(w, FIELD(__u64, c->code, vm.at.filename), true);
	hash_object(w, FIELD(__u64, c->code, vm.at.line_table), false);
	id = code_id(c->hash);
	if (entry)
		*entry = (struct remembered_id){ key ^ id, id };
	return id;
}

/* Sets the cursor's id for the frame that was just read, and sends its names if they are new. */
__noinline int cursor_identify(struct work *w)
{
	struct cursor *c;

	if (!w || cursor_of(w)->id)
		return 0;
	c = cursor_of(w);
	c->id = content_id(w);
	if (code_is_known(c->id))
		return 0;
	send_object(w, FIELD(__u64, c->code, vm.at.qualname), CPYTHON_PART_NAME);
	send_object(w, FIELD(__u64, c->code, vm.at.filename), CPYTHON_PART_FILE);
	send_object(w, FIELD(__u64, c->code, vm.at.line_table), CPYTHON_PART_LINES);
	code_send_value(w, c->id, CPYTHON_PART_FIRST_LINE, FIELD(__u32, c->code, vm.at.first_line));
	code_commit(w, c->id);
	return 0;
}
