/* Reads CPython's frames one by one, each with its code object. */
#pragma once

#include "bpf/core/core.h"
#include "bpf/vm/cpython/abi.h"

VM_CONFIG(struct cpython_config);

#define CHUNK_WORDS 16
#define MAX_CODE_UNITS (1 << 30)

/* Lives in work.local. */
struct cursor {
	__u64 next; /* the frame to read next */
	__u64 state;
	__u64 code_address, id;
	__u64 instruction; /* its address */
	__u64 hash, data, size;
	union {
		__u64 frame[CPYTHON_FRAME_BYTES / 8];
		__u64 chunk[CHUNK_WORDS]; /* once the frame has been read */
	};
	__u64 code[CPYTHON_CODE_BYTES / 8];
	__u32 offset; /* of the instruction, in bytes */
	__u8 called_from_c, boundary_is_due, done;
	union {
		struct {
			__u64 fields, value, start;
		} entry; /* of an exception table */
		struct {
			__u64 interpreter, state, best, best_cframe;
		} search;
		struct {
			__u64 task,
				outermost; /* the task being walked, and its coroutine's frame */
			__u64 loop;	   /* the frame below the running task, once past that */
			__u32 left;	   /* of the task's frames */
		} awaits;
	};
};

_Static_assert(sizeof(struct cursor) <= sizeof(((struct work *)0)->local), "cursor too large");

#define FIELD(type, copy, offset) (*(type *)((char *)(copy) + (offset)))

static __always_inline struct cursor *cursor_of(struct work *w)
{
	return (struct cursor *)w->local;
}

static __always_inline void cursor_start(struct cursor *c, __u64 frame)
{
	c->next = frame;
	c->code_address = c->id = c->boundary_is_due = 0;
	c->called_from_c = true;
}

enum cursor_step {
	CURSOR_FAILED,
	CURSOR_ENTRY, /* since 3.12, C calls Python through a frame of no function */
	CURSOR_SHIM,  /* checks what __init__ returned; tracebacks leave it out too */
	CURSOR_FUNCTION,
};

/* Copies the next frame outwards, and moves on. */
static __always_inline bool cursor_advance(struct cursor *c)
{
	if (bpf_probe_read_user(c->frame, vm.at.frame.size, (void *)c->next))
		return false;
	c->next = FIELD(__u64, c->frame, vm.at.frame.previous);
	return true;
}

static __always_inline bool is_entry_frame(struct cursor *c)
{
	return vm.at.frame.first_c_owner &&
	       FIELD(__u8, c->frame, vm.at.frame.owner) >= vm.at.frame.first_c_owner;
}

/* In 3.11 a new frame can be current while it still leads to the caller of the last frame that lay
 * there. The true caller of an inlined call has saved its stack pointer. */
static __always_inline bool follows_callee(struct cursor *c)
{
	bool fits = c->called_from_c || FIELD(__s32, c->frame, vm.at.frame.stacktop) >= 0;

	c->called_from_c = FIELD(__u8, c->frame, vm.at.frame.is_entry) != 0;
	return fits;
}

/* Since 3.14 each thread of a free-threaded build runs a copy of the bytecode. */
static __always_inline __u64 bytecode_of(struct cursor *c)
{
	__u64 index = vm.at.code.tlbc ? FIELD(__u32, c->frame, vm.at.frame.tlbc_index) : 0;

	if (!index)
		return c->code_address + vm.at.code.bytecode;
	return peek_word(FIELD(__u64, c->code, vm.at.code.tlbc) + vm.at.code.tlbc_entries +
			 sizeof(__u64) * index);
}

/* A frame that is half built or half gone fails this. One that has not started may point just
 * before its first instruction. */
static __always_inline enum cursor_step place_instruction(struct cursor *c)
{
	__u64 units, bytecode;
	__s64 offset;

	if (vm.at.frame.lasti_bytes) {
		units = MAX_CODE_UNITS - 1;
		bytecode = FIELD(__u64, c->code, vm.at.code.bytecode) + vm.at.object.bytes_data;
		offset = (__s64)FIELD(__s32, c->frame, vm.at.frame.instruction) *
			 vm.at.frame.lasti_bytes;
	} else {
		units = FIELD(__u64, c->code, vm.at.object.ob_size);
		bytecode = bytecode_of(c);
		offset = FIELD(__u64, c->frame, vm.at.frame.instruction) - bytecode;
	}
	if (units >= MAX_CODE_UNITS || offset < -2 || offset > (__s64)units * 2)
		return CURSOR_FAILED;
	c->offset = offset < 0 ? 0 : offset;
	c->instruction = bytecode + c->offset;
	if (vm.at.code.firsttraceable && FIELD(__u32, c->code, vm.at.code.firsttraceable) >= units)
		return CURSOR_SHIM;
	return CURSOR_FUNCTION;
}

/* Reads the next frame outwards, and its code object. */
static __always_inline enum cursor_step cursor_step(struct cursor *c)
{
	__u64 code;

	if (!cursor_advance(c) || (vm.at.frame.is_entry && !follows_callee(c)))
		return CURSOR_FAILED;
	if (vm.at.frame.first_c_owner) {
		c->called_from_c = is_entry_frame(c);
		if (c->called_from_c)
			return CURSOR_ENTRY;
	}
	code = CPYTHON_UNTAGGED(FIELD(__u64, c->frame, vm.at.frame.executable));
	if (!code || code != c->code_address) {
		c->code_address = code;
		c->id = 0;
		if (bpf_probe_read_user(c->code, vm.at.code.size, (void *)code))
			return CURSOR_FAILED;
	}
	return place_instruction(c);
}
