/* Where the Zend engine keeps what the PHP programs read. */
#pragma once

#include <linux/types.h>

/* What differs by version: offsets, but for the last. */
struct php_layout {
	__u32 current_frame, vm_stack, exception_ops,
		opline_before_exception;       /* executor_globals */
	__u32 op_count, ops, file, first_line; /* zend_op_array */
	__u32 waits_past_yield; /* a suspended generator's opline is the one after its yield */
};

/* The same for the tracing JIT, whose structures are in no installed header. */
struct php_jit_layout {
	__u32 trace_number, interrupt; /* executor_globals */
	__u32 globals_size, recording; /* jit_globals */
	__u32 trace_size, trace_exits; /* zend_jit_trace_info */
	__u32 exit_size, exit_flags;   /* zend_jit_trace_exit_info, which starts with its opline */
};

/* Addresses are link-time. */
struct php_config {
	struct php_layout layout;
	struct php_jit_layout jit;
	__u64 executor_globals, jit_globals, jit_traces;
	__u64 jit_buffer, jit_buffer_size; /* at run time: memory in which all code is the JIT's */
	__u32 opcodes;			   /* how many the VM has */
	__u32 registers; /* whether the running frame and opline are in registers */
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
	__u8 builtin, has_name, has_class, unused;
};
