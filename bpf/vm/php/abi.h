/* Where the Zend engine keeps what the PHP programs read. */
#pragma once

#include "bpf/tls_abi.h"

/* The most that the programs read of each at once. */
#define PHP_FRAME_BYTES 64
#define PHP_OP_BYTES 48
#define PHP_FUNCTION_BYTES 224

/* Offsets and constants, all from the table, under upstream's names. */
struct php_layout {
	struct {
		__u32 current_execute_data, vm_stack, exception_op, opline_before_exception;
	} globals;
	struct {
		__u32 opline, call, return_value, func, This, call_info, num_args,
			prev_execute_data;
	} frame;
	struct {
		__u32 type, fn_flags, function_name, scope; /* of every function */
		__u32 last, opcodes, filename, line_start;  /* of those that are PHP code */
	} function;
	struct {
		__u32 size, op1, op2, extended_value, lineno, opcode, op1_type, op2_type;
	} op;
	struct {
		__u32 execute_data, parent, children, single, execute_fake;
	} generator;
	struct {
		__u32 h, len, val;
	} string;
	struct {
		__u32 string, object, reference, indirect;
	} type; /* of a zval */
	__u32 class_name, zval_type, object_class, referred;
	__u32 internal_function, eval_code;			  /* a function's type */
	__u32 call_top, call_generator;				  /* in a frame's call_info */
	__u32 acc_closure, acc_static, acc_trampoline;		  /* in fn_flags */
	__u32 is_const, is_unused;				  /* an operand's type */
	__u32 exception_ops;					  /* how many there are */
	__u32 eval, include, include_once, require, require_once; /* ways to run a file */
};

/* The numbers of some opcodes. One that the VM lacks is PHP_NO_OPCODE. */
struct php_opcodes {
	__u32 count;
	__u32 returns, includes, handles_exception;
	__u32 frameless; /* ZEND_FRAMELESS_ICALL_0; those for 1 to 3 arguments follow */
};

#define PHP_NO_OPCODE 0x10000

/* Which of an instruction's operands are values. */
enum php_takes {
	PHP_TAKES_NONE,
	PHP_TAKES_FIRST,
	PHP_TAKES_BOTH,
	PHP_TAKES_MEMBER, /* an object, which is $this if it is unused, and a name */
};

/* Addresses are link-time. */
struct php_config {
	struct php_layout layout;
	struct php_opcodes opcodes;
	/* executor_globals. In a thread-safe build it is executor_globals_offset, which holds how
	 * far they are from where `resources` points. */
	__u64 globals;
	struct tls_place resources;
	__u64 frameless_functions;     /* zend_flf_functions, or 0 */
	__u64 executor, executor_hook; /* execute_ex(), and the pointer to it */
	__u64 executor_size;
	/* gc_globals.gc_active. In a thread-safe build it is an offset in those globals, and
	 * `gc_globals` holds how far they are from where `resources` points. */
	__u64 gc_active, gc_globals;
	__u64 jit_globals; /* at run time; 0 if the JIT is off, or each thread has its own */
	__u64 jit_buffer, jit_buffer_size; /* at run time: memory in which all code is the JIT's */
	__u8 takes[256];		   /* by opcode */
	__u8 jit_is_on;
	__u8 registers;	       /* whether the running frame and opline are in registers */
	__u8 waits_past_yield; /* a suspended generator's opline is the one after its yield */
	__u8 sites_elsewhere;  /* the probes are in OPcache's own file */
};

/* Rows of `ops` that are no opcode. Their numbers follow the VM's. */
enum php_extra_op {
	PHP_JIT_CODE,
	PHP_UNKNOWN_OP,
};

enum php_part {
	PHP_PART_NAME,
	PHP_PART_CLASS,
	PHP_PART_FILE,
	PHP_PART_FACTS,
};

struct php_facts {
	__u32 first_line;
	__u8 builtin, has_name, has_class;
	__u8 trampoline, is_static; /* it stands for __call(), or for __callStatic() */
	__u8 included; /* for a file's top level: how it was run, or 0 for the main script */
	__u8 unused[2];
};
