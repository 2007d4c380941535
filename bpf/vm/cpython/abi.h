/* Where one build of CPython keeps what the BPF programs read, and what they send back. */
#pragma once

#include "bpf/own_code_abi.h"
#include "bpf/tls_abi.h"

#define CPYTHON_OPCODES 256
#define CPYTHON_MAX_TEXT_BYTES 4096 /* of a name or a path */

/* The most that is read of a frame, of a code object, and of the head of a str or a bytes. */
#define CPYTHON_FRAME_BYTES 128
#define CPYTHON_CODE_BYTES 272
#define CPYTHON_HEAD_BYTES 64

/* Offsets in bytes, under upstream's newest names. One that a release lacks is 0. */
struct cpython_layout {
	struct {
		__u32 interpreters_head;
		__u32 tstate_current; /* up to 3.11: the state that holds the GIL */
	} runtime;
	struct {
		__u32 next, threads_head, recursion_limit;
		__u32 gc, collecting;	/* the second within the first */
		__u32 gil, last_holder; /* from 3.12 on; the second in what the first points to */
	} interpreter;
	struct {
		__u16 next, thread_id, cframe, interp, current_executor;
		__u16 attached;	       /* its `state`, in a free-threaded build */
		__u16 cframe_previous; /* in the _PyCFrame of 3.11 and 3.12 */
		__u16 current_frame;   /* there too, if that is not 0 */
		/* The depth; or if there is a limit, the calls that remain below it. */
		__u16 recursion, recursion_limit;
	} state;
	struct {
		__u16 size; /* as far as it is read */
		__u16 executable, previous, instruction, owner, tlbc_index;
		__u16 stacktop, is_entry; /* 3.11 */
		__u16 f_frame;		  /* in the frame object */
		/* Up to 3.10 `instruction` is no pointer but f_lasti, in units of this size. */
		__u16 lasti_bytes;
		__u16 first_c_owner; /* frames with this owner or a later one stand for C code */
	} frame;
	struct {
		__u16 size; /* tp_basicsize */
		__u16 argcount, kwonlyargcount, flags, firstlineno, filename, name;
		__u16 linetable, exceptiontable, firsttraceable;
		__u16 bytecode; /* co_code_adaptive, or with `lasti_bytes` co_code */
		__u16 version, tlbc, tlbc_entries;
		__u16 variadic_flags;
	} code;
	struct {
		__u16 ob_type, ob_size, tp_name, tp_basicsize;
		__u16 bytes_data, length;
		__u16 kind_bit, compact_bit, ascii_bit; /* from the start of a str */
		__u16 ascii_data, compact_data;
	} object;
};

/* Since 3.14 a frame's references have tags in the bits that alignment leaves free. */
#define CPYTHON_UNTAGGED(reference) ((reference) & ~7ULL)

#define CPYTHON_KIND_MASK 7

/* Some bits of a str's state, from a copy of its head. */
#define CPYTHON_STATE(head, bit, mask)                                                       \
	((((const __u8 *)(head))[(bit) / 8] | ((const __u8 *)(head))[(bit) / 8 + 1] << 8) >> \
		 (bit) % 8 &                                                                 \
	 (mask))

/* In 3.11 and 3.12 the interpreter makes a new _PyCFrame current before it fills it in. For those
 * few instructions, this says where else the caller's frame can be found. */
#define CPYTHON_PROLOGUE_BYTES 256

enum cpython_caller {
	CPYTHON_CALLER_UNKNOWN,
	CPYTHON_CALLER_LINKED, /* the new _PyCFrame already leads to the caller's */
	CPYTHON_CALLER_CFRAME, /* a register holds the caller's _PyCFrame */
	CPYTHON_CALLER_FRAME,  /* a register holds the caller's frame */
};

struct cpython_prologue {
	__u64 address, size;
	__u8 caller[CPYTHON_PROLOGUE_BYTES], reg[CPYTHON_PROLOGUE_BYTES];
};

/* Since 3.14 a task knows which awaits it. All are 0 if that is not to be followed. */
struct cpython_tasks {
	__u16 running;				 /* in a thread's state */
	__u16 coro, awaited_by, is_set, is_task; /* in a task */
	__u16 iframe, stackpointer;		 /* in a coroutine, and in that frame */
};

/* Addresses are link-time. */
struct cpython_config {
	struct cpython_layout at;
	__u64 runtime;
	/* Where PyGILState_GetThisThreadState() finds a thread's state. If that is TLS_NONE, the
	 * interpreters' lists of states are searched. */
	struct tls_place slot;
	__u64 key_is_created; /* an int, for a TLS_KEY */
	struct cpython_prologue prologue;
	struct cpython_tasks tasks;
	/* In 3.11 and 3.12 a frame may point into an instruction's inline cache. Its length, in
	 * units. */
	__u8 points_into_caches;
	__u8 caches[CPYTHON_OPCODES];
	__u8 calls_c[CPYTHON_OPCODES]; /* a call, and of no form that is for Python functions only
					*/
	__u8 jit_is_on;
	__u64 loop, loop_size; /* _PyEval_EvalFrameDefault() */
	struct own_code own;
};

/* A code object's parts. Each object is sent as its head, and its data in the part after that. */
enum cpython_part {
	CPYTHON_PART_NAME = 0,
	CPYTHON_PART_FILE = 2,
	CPYTHON_PART_LINES = 4,
	CPYTHON_PART_FIRST_LINE = 6,
};

/* The value of a site for `calls`. */
enum cpython_site {
	CPYTHON_SITE_RESUME,
	CPYTHON_SITE_EVAL, /* up to 3.10: the interpreter's start, where the frame is an argument */
	CPYTHON_SITE_RETURN,
	CPYTHON_SITE_LATE_RETURN, /* the depth has been lowered by the time of the probe */
	CPYTHON_SITE_RERAISE,
	CPYTHON_SITE_TRACEBACK, /* PyTraceBack_Here() */
	CPYTHON_SITE_SWITCH,	/* a function that greenlet calls before each switch */
};
