/* The SDK's ABI, version 1, as the tracer sees it: include/vmscope.h with addresses for pointers.
 * docs/sdk.md describes it. */
#pragma once

#include "bpf/abi.h"

#define SDK_ABI 1
#define SDK_NOTE 1
#define SDK_EDGES 0x80000000U /* in a sample's `op`, whose other bits then count them */
#define SDK_NONE 0xffff
#define SDK_MAX_OPS 1024
#define SDK_OP_BATCH 65536
#define SDK_MAX_CELLS (1 << 20)
#define SDK_NAME_BYTES (64 << 20)
#define SDK_PAGE_CELLS 128

struct sdk_note {
	__u32 abi;
	__s32 vm, process; /* from the address of `abi` */
};

struct sdk_vm {
	__u64 name, version, op_names, op_count, reason_names, reason_count;
	__u64 describe, stack, value, exit_note;
	/* These are there if the VM has the probe `places`. */
	__u64 op_forms;
	__u32 first_offset, sampled_outside;
};

enum sdk_waiting {
	SDK_FREE,
	SDK_WILL_WAIT,
	SDK_WAITING,
	SDK_GREETED,
};

struct sdk_process {
	__u64 threads, names;
	__u64 instance; /* differs after an exec */
	__u32 names_size, waiting;
};

struct sdk_head {
	__u64 next, process, instance;
	__u32 index, tid;
	__u64 written;
	__u64 cells;
	__u32 cell_count, depth;
	__u64 stack;
	__u32 reason, op;
	__u64 address;
};

struct sdk_counts {
	__u64 of[SDK_MAX_OPS];
};

struct sdk_thread {
	struct sdk_head head;
	struct sdk_counts counts;
	struct event events[BATCH_EVENTS];
};

/* The cell of a place has this bit in `op`, the low half of its offset in `previous`, and the rest
 * above its function's number. The next cell has SDK_LINE_CELL as `op`, and the line as `function`.
 */
#define SDK_PLACE_CELL 0x8000
#define SDK_LINE_CELL 0xfffe
#define SDK_FUNCTION_BITS 20

struct sdk_cell {
	__u16 op, previous;
	__u32 function;
	__u64 count;
};

struct sdk_frame {
	__u64 function;
	__u32 line, level;
};

struct sdk_entry {
	__u32 line, builtin;
	__u16 name_size, file_size;
};

/* What follows is between the SDK's BPF programs and the loader. */

struct sdk_config {
	__u32 event_ns;	 /* what one event costs the VM, outside any probe */
	__u32 cell_ns;	 /* the same for an opcode that is counted by function or in pairs */
	__u32 sample_ns; /* the CPU time that one sample stands for */
};

struct sdk_shared {
	__u64 instance;
	__u32 names_sent; /* bytes of the VM's names that the loader has, or will find in the ring
			   */
	__u32 finished;
};

struct cell_page_key {
	__u32 thread, page;
};

struct cell_page {
	struct sdk_cell cells[SDK_PAGE_CELLS];
};
