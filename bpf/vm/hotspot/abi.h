/* What HotSpot's BPF programs and its adapter share. */
#pragma once

#include "bpf/tls_abi.h"

/* Where a part of a blob of code is. Releases keep it as a pointer, as offsets from the blob, or as
 * both; each member is the offset of such a field in the blob, or 0. */
struct hotspot_place {
	__u32 pointer, offset, short_offset;
};

/* Offsets of fields and sizes of types in bytes, and constants, all as the VM publishes them. */
struct hotspot_layout {
	__u32 array_length, array_data;
	__u32 heap_memory, heap_map, heap_shift, space_low, space_high, block_size;
	__u32 queue_buffer, queue_limit;
	__u32 blob_frame_words, blob_header_size;
	__u32 nmethod_size, nmethod_method, nmethod_original_pc;
	struct hotspot_place code, entry, scopes, pcs, pcs_end, metadata, handler, handle_handler;
	__u32 pc_offset, pc_scope, pc_size;
	__u32 method_constant;
	__u32 constant_pool, constant_words, constant_flags, constant_code_bytes;
	__u32 constant_name, constant_signature, constant_size, has_lines;
	__u32 pool_holder, pool_size, class_name;
	__u32 pool_file, class_file; /* one of them is 0 */
	__u32 symbol_length, symbol_body, symbol_hash;
	__u32 wrapper_anchor, anchor_sp, anchor_pc, anchor_fp;
	__u32 thread_anchor, thread_state, thread_terminated, in_java, not_terminated;
	__u32 reason_shift, reason_bits, unloaded_reason;
	__u32 gc_active; /* in the heap */
	/* Link-time addresses. */
	__u64 heap, heaps, interpreter, call_stub_return;
};

/* How to reach the frames that a virtual thread has left in the heap. Most are the link-time
 * addresses of variables, as the VM works the offsets out when it starts. All are 0 if unknown. */
struct hotspot_chunks {
	__u64 barrier, entry_return;
	__u64 tail, parent, sp, bottom, stack;
	__u64 compresses, base, shift;
	__u32 entry; /* in a thread */
};

struct hotspot_config {
	struct hotspot_layout layout;
	struct tls_place thread; /* for ticks */
	struct hotspot_chunks chunks;
	__u64 heap_lock;   /* link-time; 0 if unknown */
	__u32 compiled_op; /* the opcode that stands for all of a JIT's code */
	__u32 number_bias; /* added to each byte of a number, so that none is 0 */
	__u32 lazy_reason; /* a number in the plan's table */
};

/* Of a method. */
enum hotspot_part {
	HOTSPOT_PART_NAME, /* these four are Symbols, from their length on */
	HOTSPOT_PART_CLASS,
	HOTSPOT_PART_FILE,
	HOTSPOT_PART_SIGNATURE,
	HOTSPOT_PART_LINES, /* the compressed table, and whatever follows it */
};

/* A frame's offset is its bytecode index, or this. */
#define HOTSPOT_NO_INDEX 0x10000

/* A site's value. */
enum hotspot_site {
	HOTSPOT_TRAP,
	HOTSPOT_LAZY,
};

/* HotSpot's numbers have six bits a byte, and end at the first byte below this or at the fifth. */
#define HOTSPOT_MORE 192
#define HOTSPOT_NUMBER_BYTES 5
