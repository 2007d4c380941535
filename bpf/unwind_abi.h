/* The table by which a machine stack is unwound. The loader makes it from .eh_frame. */
#pragma once

#include <linux/types.h>

#define MAX_REGIONS 1024
#define MAX_UNWIND_ROWS (1 << 24)

/* How to find a frame's address, which is its caller's stack pointer. */
enum unwind_kind {
	UNWIND_NONE,	  /* the code has no rule, or one that a row cannot hold */
	UNWIND_STACK,	  /* `words` above the stack pointer */
	UNWIND_FRAME,	  /* `words` above the frame pointer */
	UNWIND_REALIGNED, /* stored `words` below the frame pointer, which points to the caller's */
	UNWIND_STORED,	  /* one word above what is stored `words` above the stack pointer */
	UNWIND_STUB,	  /* an entry of the PLT */
	UNWIND_SIGNAL,	  /* the kernel has saved the interrupted registers on the stack */
	UNWIND_ROOT,
	UNWIND_REGISTER, /* plus a register's number: `words` above that */
};

/* It holds up to the next row's address. */
struct unwind_row {
	__u32 address; /* link-time */
	__u16 words;
	__u8 kind;
	__u8 saved; /* where the caller's registers are: see SAVED_FRAME_AT() */
};

/* A mapping of a file's code. They are in the order of their addresses; unused ones start at ~0. */
struct unwind_region {
	__u64 start, end, bias;
	__u32 first_row, rows;
	__u64 is_vm;
};
