/* What bpf/vm/hotspot/programs.bpf.c and the HotSpot adapter share. */
#pragma once

#include <linux/types.h>

/* Offsets of fields, and sizes of types, in bytes. */
struct hotspot_layout {
	__u32 array_length, array_data;
	__u32 heap_memory, heap_map, heap_shift, space_low, space_high, block_size;
	__u32 queue_buffer, queue_limit;
	__u32 blob_frame_words, blob_code;
	__u32 nmethod_method, nmethod_scopes, nmethod_handler, nmethod_handle_handler;
	__u32 nmethod_original_pc, nmethod_metadata, nmethod_pcs, nmethod_pcs_end;
	__u32 pc_offset, pc_scope, pc_size;
	__u32 method_constant;
	__u32 constant_pool, constant_words, constant_flags, constant_code_bytes, constant_name;
	__u32 constant_size;
	__u32 pool_holder, pool_file, pool_size, class_name;
	__u32 symbol_length, symbol_body;
	__u32 wrapper_anchor, anchor_sp, anchor_pc, anchor_fp;
};

struct hotspot_config {
	struct hotspot_layout layout;
	/* Link-time addresses. */
	__u64 heaps, interpreter, call_stub_return, nmethod_vtable, opcode_names, java_opcodes;
	__u32 lazy_reason, unloaded_reason; /* numbers in the plan's table */
};

/* Of a method. An opcode has only the first, as a C string. */
enum hotspot_part {
	HOTSPOT_PART_OPCODE,
	HOTSPOT_PART_NAME, /* these three are Symbols, from their length on */
	HOTSPOT_PART_CLASS,
	HOTSPOT_PART_FILE,
	HOTSPOT_PART_LINES, /* the compressed table, and whatever follows it */
};

/* A site's value. */
enum hotspot_site {
	HOTSPOT_TRAP,
	HOTSPOT_LAZY,
};

/* HotSpot's numbers have six bits a byte, and end at the first byte below this or at the fifth. */
#define HOTSPOT_MORE 192
#define HOTSPOT_NUMBER_BYTES 5
