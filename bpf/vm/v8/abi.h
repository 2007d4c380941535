/* What bpf/vm/v8/programs.bpf.c and the V8 adapter share. */
#pragma once

#include <linux/types.h>

/* Offsets are in bytes from an object's untagged address. */
struct v8_config {
	/* Published by the binary. */
	__u32 function_shared, shared_name, shared_script, shared_flags;
	__u32 shared_type, scope_info_type, script_type, debug_info_type;
	__u32 literals_index, inlinings_index, shared_index; /* in the deoptimisation data */

	struct v8_layout {
		__u32 deopt_kind, deopt_from, deopt_input, input_slots;
		__u32 code_data, code_start;
		__u32 code_stream; /* 0 if the code object itself holds the relocations */
		__u32 relocations;
		__u32 scope_flags, scope_locals;
		__u32 modes_with_int; /* a bit for each relocation mode that has four bytes of data
				       */
		__u8 mode_position, mode_inlining, mode_reason, mode_jump;
		__u8 noted_after_call; /* an exit's relocations are at its return address, not
					  before */
		__u8 shared_is_wrapped;
	} layout;

	__u32 lazy_reason, wasm_reason; /* numbers in the plan's table */
};

enum v8_part {
	V8_PART_NAME,
	V8_PART_FILE,
	V8_PART_SCRIPT,
};

/* A name or a file is a run of segments, each this header and then its characters. */
struct v8_segment {
	__u16 bytes;
	__u16 wide; /* UTF-16 if set, else Latin-1 */
};

/* Not sent for a builtin, which has no script. */
struct v8_script {
	__u64 source; /* where its text would be in the binary, if it is one of node's own */
	__s32 line_offset;
	__u32 wide;
};

/* A frame's offset is its line, or 0 in a caller. With this bit it is a position in a source that
 * BPF could not read. */
#define V8_POSITION (1U << 30)
