/* What the Ruby adapter and its BPF programs share. */
#pragma once

#include "bpf/own_code_abi.h"
#include "bpf/tls_abi.h"

#define RUBY_MAX_OPCODES 256
#define RUBY_MAX_HANDLERS 512
#define RUBY_MAX_EXIT_SITES 32
#define RUBY_SITE_RETURNS 4

/* How much of each struct is read at once. A layout's fields must lie within. */
#define RUBY_CONTEXT_BYTES 32
#define RUBY_FRAME_BYTES 48
#define RUBY_ENVIRONMENT_BYTES 24
#define RUBY_BODY_BYTES 208
#define RUBY_OBJECT_BYTES 40

/* symbol.c keeps these to itself: names are in arrays of this many, each followed by its Symbol. */
#define RUBY_IDS_PER_ARRAY 512
#define RUBY_ID_ENTRY_WORDS 2

/* From a release's table. Offsets are in bytes, and 0 for what the release lacks. */
struct ruby_layout {
	struct {
		__u16 vm_stack, vm_stack_size, cfp, thread_ptr;
	} ec;
	struct {
		__u16 size, pc, sp, iseq, self, ep;
	} frame;
	struct {
		__u16 me_cref, specval, flags;
	} env;
	struct {
		__u32 mask, method, block, cfunc, dummy;
		__u32 cframe, bmethod, local, finish; /* flags beside those kinds */
	} magic;
	struct {
		__u16 body;
		__u16 type, iseq_size, iseq_encoded, parent_iseq,
			local_iseq; /* in the body, as is the rest */
		__u16 pathobj, label, first_lineno, first_lineno_size, column;
		__u16 insns_info, insns_info_size, succ_index_table;
		__u16 entry_size, line_no; /* of an entry of insns_info */
	} iseq;
	struct {
		__u8 method, block, rescue, ensure, eval;
	} iseq_type;
	struct {
		__u32 mask, class, module, string, array, singleton;
		__u32 imemo_mask, svar, ment;
	} type;
	struct {
		__u16 cref_or_me; /* in an svar */
		__u16 def, owner, original_id;
	} method;
	struct {
		__u32 embed_flag;
		__u16 ary, ptr;
	} array;
	struct {
		__u32 noembed, embed_len_mask, encoding_mask;
		__u16 embed_len_shift, encoding_shift;
		__u16 len, ptr, ary;
	} string;
	struct {
		__u16 klass, super, classpath, attached_object, permanent_bit;
		__u16 iv_ptr;	   /* with shapes */
		__u16 ptr, iv_tbl; /* with a hash table */
		__u16 entries_bound, entries;
	} class;
	struct {
		__u16 list, flag_shift;
		__u16 size, edge_name, next_iv_index, parent_id;
	} shape;
	struct {
		__u32 last_operator, scope_shift, attached;
	} id;
	struct {
		__u8 nil, yes, fixnum, flonum_mask, flonum, symbol;
	} special;
	struct {
		__u16 ci, mid, flag, argc; /* the last three in a call info that is an object */
		__u16 embedded, argc_shift, argc_mask, flag_shift, id_shift, block_argument;
	} call;
	__u32 blocking_region_buffer; /* in a thread */
	__u32 undef;
	__u8 late_pc; /* most instructions move the pc when they end, not when they start */
	/* Backtraces show a `rescue` or `ensure` clause as the code around it; and the methods that
	 * the VM has in Ruby as if they were in C. */
	__u8 merges_rescue, hides_internal;
};

/* The index of an ID's name. An operator is its own index. No ID lies near the bound, which is thus
 * right for a release with a few more operators. */
#define RUBY_ID_SERIAL(layout, number)                                                            \
	((number) > 2ULL * (layout).id.last_operator ? (number) >> ((layout).id.scope_shift & 63) \
						     : (number))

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
	__u32 result;	  /* the register that holds what the call returned */
	__u8 tested;	  /* the result has been compared with Qundef, and the flags still tell */
	__u8 after_throw; /* the call may have resumed a frame after `rescue` or `break` */
};

/* The value of a probe at, or soon after, a store to an execution context's `cfp`. */
union ruby_frame_site {
	__u32 value;
	struct {
		__u32 ec : 5;  /* the register that holds the context */
		__u32 cfp : 5; /* and, unless it is stored already, the new frame */
		__u32 stored : 1, pushes : 1;
	};
};

/* What an instruction works on: up to MAX_OPERANDS values of the stack, or one of these. */
enum ruby_takes {
	RUBY_TAKES_RECEIVER = 0x10, /* by the call data that is its first operand */
	RUBY_TAKES_SELF,	    /* and the variable that its first operand names */
};

/* The kinds of operands that have no class word, or no name. */
enum ruby_type {
	RUBY_INTEGER = 1,
	RUBY_FLOAT,
	RUBY_SYMBOL,
	RUBY_NIL,
	RUBY_TRUE,
	RUBY_FALSE,
	RUBY_ANONYMOUS,
	RUBY_TYPES,
};

/* The way from the VM to the garbage collector's state; all 0 if it is not known. */
struct ruby_heap {
	__u32 in_vm; /* the offset of the pointer to the state */
	__u32 count, flags;
	__u32 during_gc; /* a bit of the flags */
};

/* Addresses are link-time, and 0 for what this build lacks. */
struct ruby_config {
	struct ruby_layout layout;
	struct ruby_heap heap;
	struct tls_place current_ec;
	__u64 vm_pointer;
	__u64 id_names; /* of the array that maps IDs to names */
	__u64 class_path_id;
	__u64 yjit_enabled, zjit_entry;
	__u32 compiled_op; /* the opcode that stands for all of a JIT's code */
	__u8 takes[RUBY_MAX_OPCODES];
	struct own_code own;
	struct {
		__u32 start, size;
	} loop, exec; /* vm_exec_core() and rb_vm_exec(), in a build with a JIT */
	struct ruby_handler handlers[RUBY_MAX_HANDLERS]; /* by address */
	struct ruby_exit_site sites[RUBY_MAX_EXIT_SITES];
};

enum ruby_part {
	RUBY_PART_FACTS,
	RUBY_PART_LABEL, /* "block in total"; of a C function, its name */
	RUBY_PART_PATH,
	RUBY_PART_OWNER,
	RUBY_PART_LINES, /* an entry for each run of instructions */
	RUBY_PART_RANKS, /* the VM's index from an instruction's position to its run */
};

struct ruby_facts {
	__u32 first_line;
	__u32 column;	   /* of a block, from 1; else 0 */
	__u32 method_size; /* the bytes at the label's end that are the method's name */
	__u8 builtin, singleton;
	__u8 label_encoding, path_encoding, owner_encoding;
	__u8 unused[3];
};

/* The rank index, which iseq.c keeps to itself: the first positions have 7 bits each, 9 to a word;
 * the rest are in blocks. */
#define RUBY_DIRECT_RANKS 54
#define RUBY_BLOCK_POSITIONS 512

struct ruby_rank_block {
	__u32 rank;	  /* of the position before the block */
	__u64 word_ranks; /* 9 bits for each word of `bits` after the first */
	__u64 bits[RUBY_BLOCK_POSITIONS / 64];
};

/* A frame's offset is the position of a word of its instruction, or this. */
#define RUBY_NO_POSITION 0xfffffffeU
