/* What the Ruby adapter and its BPF programs share. */
#pragma once

#include <linux/types.h>

#define RUBY_MAX_OPCODES 256
#define RUBY_MAX_HANDLERS 512
#define RUBY_MAX_EXIT_SITES 32
#define RUBY_SITE_RETURNS 4

/* What differs between versions of the VM. Offsets are in bytes. */
struct ruby_layout {
	__u32 frame_size;
	__u32 first_line; /* in an iseq's body, like the next */
	__u32 line_table;
	__u32 class_path, class_attached; /* in a class; 0 where they are instance variables */
	__u32 singleton_flag;
	__u32 last_operator_id; /* IDs up to this one are their own serial numbers */
	__u32 attached_id;	/* the instance variable, where class_attached is 0 */
	__u8 length_in_flags;	/* of an embedded string */
	__u8 tagged_first_line;
	__u8 late_pc; /* most instructions move the pc when they end, not when they start */
};

/* The machine code of one instruction, or of one of its arms, up to the first unconditional jump.
 */
struct ruby_handler {
	__u32 address; /* link-time; ~0 in unused entries */
	__u16 size;
	__u16 opcode;
	__u8 words;	/* the instruction's length; 0 in an arm */
	__u8 calls_out; /* it moves the pc first even with late_pc */
};

/* A probe that sees compiled code hand control back to the interpreter. */
struct ruby_exit_site {
	/* The return addresses of the calls into compiled code that lead here; link-time. */
	__u32 returns[RUBY_SITE_RETURNS];
	__u32 result;	  /* the word of pt_regs that holds what the call returned */
	__u8 tested;	  /* the result has been compared with Qundef, and the flags still tell */
	__u8 after_throw; /* the call may have resumed a frame after `rescue` or `break` */
};

/* The way to the garbage collector's state; all 0 if it is not known. */
struct ruby_heap {
	__u64 vm_pointer; /* link-time */
	__u32 in_vm;	  /* the offset of the pointer to the state */
	__u32 count, flags;
};

/* Addresses are link-time, and 0 for what this build lacks. */
struct ruby_config {
	struct ruby_layout layout;
	struct ruby_heap heap;
	__u64 tls_module; /* of the word with the module's TLS number; 0 in an executable */
	__u64 tls_offset; /* of ruby_current_ec */
	__u64 id_names;	  /* of the array that maps IDs to names */
	__u64 class_path_id;
	__u64 yjit_enabled, zjit_entry;
	__u32 compiled_op; /* the opcode that stands for all of a JIT's code */
	struct ruby_handler handlers[RUBY_MAX_HANDLERS]; /* by address */
	struct ruby_exit_site sites[RUBY_MAX_EXIT_SITES];
};

enum ruby_part {
	RUBY_PART_FACTS,
	RUBY_PART_LABEL, /* "block in total"; of a C function, its name */
	RUBY_PART_PATH,
	RUBY_PART_OWNER,
	RUBY_PART_LINES, /* struct ruby_line, one for each run of instructions */
	RUBY_PART_RANKS, /* the VM's index from an instruction's position to its run */
};

struct ruby_facts {
	__u32 first_line;
	__u32 method_size; /* the bytes at the label's end that are the method's name */
	__u8 builtin, singleton;
	__u8 label_encoding, path_encoding, owner_encoding;
	__u8 unused[3];
};

struct ruby_line {
	__s32 line;
	__u32 node, events;
};

/* The rank index: the first positions have 7 bits each, 9 to a word; the rest are in blocks. */
#define RUBY_DIRECT_RANKS 54
#define RUBY_BLOCK_POSITIONS 512

struct ruby_rank_block {
	__u32 rank;	  /* of the position before the block */
	__u64 word_ranks; /* 9 bits for each word of `bits` after the first */
	__u64 bits[RUBY_BLOCK_POSITIONS / 64];
};

/* A frame's offset is the position of a word of its instruction, or this. */
#define RUBY_NO_POSITION 0xfffffffeU
