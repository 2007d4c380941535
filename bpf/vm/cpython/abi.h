/* Where one build of CPython keeps what the BPF programs read, and what they send back. */
#pragma once

#include <linux/types.h>

#define CPYTHON_OPCODES 256
#define CPYTHON_MAX_TEXT_BYTES 4096 /* of a name or a path */

/* Offsets in bytes. 0 means "this version has none" where a comment says so. */
struct cpython_layout {
	/* PyThreadState */
	__u16 cframe; /* leads to the struct that holds current_frame; 0 if that is the state */
	__u16 current_frame;
	__u16 recursion; /* two ints: the calls that remain, then the limit */
	/* _PyInterpreterFrame */
	__u16 executable, previous, instruction, owner;
	/* PyCodeObject */
	__u16 argument_count, first_line, filename, qualname, line_table, first_traceable, bytecode;
	__u16 version; /* a serial number of the code object, or 0 */
	/* The sizes of PyASCIIObject and PyCompactUnicodeObject. */
	__u16 ascii_text, compact_text;
	__u16 has_entry_frames; /* C calls Python through a frame of no function */
};

/* How PyGILState_GetThisThreadState() finds the calling thread's state. */
enum cpython_slot {
	CPYTHON_SLOT_KEY,	  /* `address` holds a pthread key */
	CPYTHON_SLOT_STATIC_TLS,  /* at `offset` from the thread pointer */
	CPYTHON_SLOT_DYNAMIC_TLS, /* `address` holds a tls_index; `offset` is added */
};

/* Up to 3.12 the interpreter makes a new _PyCFrame current before it fills it in. For those few
 * instructions, this says where else the caller's frame can be found. */
#define CPYTHON_PROLOGUE_BYTES 256

enum cpython_caller {
	CPYTHON_CALLER_UNKNOWN,
	CPYTHON_CALLER_LINKED, /* the new _PyCFrame already leads to the caller's */
	CPYTHON_CALLER_CFRAME, /* a register holds the caller's _PyCFrame */
	CPYTHON_CALLER_FRAME,  /* a register holds the caller's frame */
};

struct cpython_prologue {
	__u64 address, size; /* link-time */
	struct {
		__u8 caller, reg; /* an index into pt_regs */
	} at[CPYTHON_PROLOGUE_BYTES];
};

struct cpython_config {
	struct cpython_layout at;
	struct {
		__u32 kind;
		__s32 offset;
		__u64 address; /* link-time */
	} slot;
	struct cpython_prologue prologue;
	/* Up to 3.12 a frame may point into an instruction's inline cache. Its length, in units. */
	__u8 points_into_caches;
	__u8 caches[CPYTHON_OPCODES];
};

/* The start of a str or a bytes object. */
struct cpython_head {
	__u64 references, type, length, hash;
	__u32 state; /* str only */
	__u32 unused;
};

#define CPYTHON_CHAR_BYTES(state) ((state) >> 2 & 7)
#define CPYTHON_COMPACT 0x20
#define CPYTHON_ASCII 0x40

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
	CPYTHON_SITE_RETURN,
	CPYTHON_SITE_LATE_RETURN, /* the handler has lowered the depth by the time of the probe */
	CPYTHON_SITE_RERAISE,
	CPYTHON_SITE_TRACEBACK, /* PyTraceBack_Here() */
	CPYTHON_SITE_SWITCH,	/* a function that greenlet calls before each switch */
};
