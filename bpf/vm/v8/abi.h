/* What V8's BPF programs and its adapter share. */
#pragma once

#include "bpf/own_code_abi.h"
#include "bpf/tls_abi.h"

#define V8_SCALES 3
#define V8_OPCODES 256

/* Offsets are in bytes from an object's untagged address, or from the frame pointer. */
struct v8_layout {
	__u32 map_type, array_length, array_data;
	__u32 string_length, string_chars, string_inner, string_second, slice_offset;
	__u32 external_chars;
	__u32 function_shared, shared_name, shared_script, shared_flags;
	__u32 wrapper_shared; /* 0 if the deoptimisation data holds its function unwrapped */
	__u32 script_source, script_name, script_line_offset, script_id;
	__u32 scope_count_index, scope_locals_index;
	__u32 stream_header; /* the bytes of an InstructionStream before its code */
	__u32 code_start, code_data, code_positions;
	__u32 bytecode_data, bytecode_positions;
	__u32 flag_bits;	/* below an offset in a table of positions */
	__u32 code_relocations; /* 0 if the InstructionStream holds them */
	__u32 literals_index, inlinings_index, shared_index; /* in the deoptimisation data */
	__u32 shared_type, scope_info_type, script_type, debug_info_type;
	__u32 bytecode_type, first_context_type, last_context_type;
	__s32 frame_marker, frame_function, frame_bytecode, frame_offset;
	__u32 entry_frame, construct_entry_frame;
};

struct v8_config {
	struct v8_layout layout;
	struct tls_place isolate; /* the one that a thread has entered */
	__u64 text, text_size;	  /* the binary's own code; link-time */
	/* By prefix (none, Wide, ExtraWide) and opcode. All are 0 if the binary does not tell. */
	__u8 bytecode_sizes[V8_SCALES][V8_OPCODES];
	__u32 lazy_reason, wasm_reason; /* numbers in the plan's table */
	__u32 compiled_op;		/* the opcode that stands for all of a JIT's code */
	struct own_code own;
	__u8 maglev_lacks_positions;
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
	__u32 start;  /* of the function's definition, as a frame's offset */
	__u32 column; /* from 1; 0 unless `start` is a line */
};

/* A frame's offset is its line, or 0 if that is unknown. With this bit it is a position in a source
 * that BPF could not read. */
#define V8_POSITION (1U << 30)
