/* What usdt.bpf.c knows of each probe site: where its arguments are, and what they mean. */
#pragma once

#include <linux/types.h>

#include "bpf/vm/usdt/arch/arch.h"

#define USDT_MAX_LAYOUTS 256 /* sites whose arguments lie alike share one */
#define USDT_MAX_TEXT 2048   /* bytes of a name, with its NUL */
#define USDT_MAX_STEPS 6
#define USDT_PATHS 2

/* The value is displacement + base + (index << scale), or for `memory` what lies there. */
struct usdt_operand {
	__u64 displacement;
	__u8 base, index, scale;
	__u8 size; /* in bytes; 0 for no operand, which reads as 0 */
	__u8 is_signed : 1, memory : 1;
	__u8 high_byte : 1;    /* %ah and the like */
	__u8 relocated : 1;    /* the displacement is a link-time address */
	__u8 thread_local : 1; /* the address is relative to %fs */
	__u8 unused[3];
};

enum usdt_field {
	USDT_NAME,
	USDT_CLASS,
	USDT_FILE,
	USDT_OPCODE,
	USDT_REASON,
	USDT_LABELS, /* those above are texts or numbers; the rest are numbers */
	USDT_LINE = USDT_LABELS,
	USDT_ARGC,
	USDT_LEVEL,
	USDT_ADDRESS,
	USDT_CALLEE, /* where the paths to a guest function's marker start */
	USDT_FIELDS,
};

/* A layout has an operand for each field, then one for the length of each text that has no NUL. */
#define USDT_LENGTH(field) (USDT_FIELDS + (field))
#define USDT_OPERANDS USDT_LENGTH(USDT_LABELS)

enum usdt_form {
	USDT_TEXT,
	USDT_NUMBER,
	USDT_CONSTANT_TEXT, /* never changed or freed, so its address stands for it */
};

struct usdt_layout {
	/* The hit is ignored if one of guest_paths leads from the callee to this link-time address:
	 * it is no builtin but a guest function, which has a probe of its own. */
	__u64 guest_marker;
	__u64 fixed_start, fixed_size; /* the file's data that is read-only once relocated */
	struct usdt_operand operands[USDT_OPERANDS];
	__u8 forms[USDT_LABELS];
	__u8 builtin;
	__u8 line_is_key; /* functions that differ only in their line are told apart */
	__u8 unused;
};

/* Each step adds an offset and follows the pointer there. */
struct usdt_path {
	__s16 offsets[USDT_MAX_STEPS];
	__u32 steps;
};

struct usdt_config {
	struct usdt_path guest_paths[USDT_PATHS];
	struct usdt_layout layouts[USDT_MAX_LAYOUTS]; /* by site_value() */
};

/* The parts of a code object: a function, an opcode or a reason. */
enum usdt_part {
	USDT_PART_NAME,
	USDT_PART_CLASS,
	USDT_PART_FILE,
	USDT_PART_FACTS,
};

struct usdt_facts {
	__s64 values[USDT_PART_FACTS]; /* for each part above, the number or the text's address */
	__u32 line;
	__u8 numeric; /* a bit for each part */
	__u8 builtin;
	__u8 unused[2];
};
