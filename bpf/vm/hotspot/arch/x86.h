/* HotSpot's frames on x86-64, and the code that builds and removes them. */
#pragma once

#include "bpf/core/core.h"

/* Bytes from the frame pointer. */
#define FRAME_RETURN 8
#define FRAME_SENDER_SP (-8) /* these are the interpreter's */
#define FRAME_METHOD (-24)
#define FRAME_LOCALS (-56)
#define FRAME_BYTECODE (-64)
#define FRAME_FIXED_END (-72)
#define FRAME_CALL_WRAPPER (-48) /* in the frame of the stub through which the VM calls Java */

/* Whether an interpreted frame can start within the room that its caller keeps for operands. */
#define FRAMES_OVERLAP false

/* In a ContinuationEntry, which starts with a part that is the CPU's own. */
#define ENTRY_PARENT 8
#define ENTRY_CONTINUATION 16

/* Bytes below the caller's stack pointer. */
#define SAVED_PC 8
#define SAVED_FP 16

/* The interpreter's place in the bytecode; from a call until the callee has a frame, the caller's
 * stack pointer. */
#define HOTSPOT_BYTECODE(regs) ((regs)->r13)

#define STARTS(code, bytes, value) (((code) & ((1ULL << 8 * (bytes)) - 1)) == (value))
#define PUSH_FP 0x55
#define POP_FP 0x5d
#define RETURN 0xc3
#define MAX_PROLOGUE_BYTES 32

/* The length of an instruction that can come before the frame gets its size, or 0. */
static __always_inline __u32 prologue_step(__u64 code)
{
	if (STARTS(code, 1, PUSH_FP))
		return 1;
	if (STARTS(code, 3, 0x248489)) /* mov %eax,N(%rsp), which tests the stack's limit */
		return 7;
	if (STARTS(code, 3, 0xec8b48)) /* mov %rsp,%rbp */
		return 3;
	return STARTS(code, 5, 0x441f0f) ? 5 : 0; /* a nop to patch */
}

static __always_inline enum frame_state prologue_state(__u64 entry, __u64 pc)
{
	enum frame_state state = FRAME_ONLY_PC;
	__u32 length = 1;

	for (int i = 0; i < 8 && length && entry < pc; i++, entry += length) {
		__u64 code = peek_word(entry);

		length = prologue_step(code);
		if (STARTS(code, 1, PUSH_FP))
			state = FRAME_PC_AND_FP;
	}
	if (entry >= pc)
		return state;
	/* mov %rbp,N(%rsp) */
	return state == FRAME_ONLY_PC && STARTS(peek_word(pc), 4, 0x246c8948) ? FRAME_FP_UNSAVED
									      : FRAME_WHOLE;
}

/* An epilogue is "add $N,%rsp; pop %rbp", a poll for safepoints, and the return. */
static __always_inline enum frame_state epilogue_state(__u64 pc)
{
	__u64 code = peek_word(pc), before = peek_word(pc - 8);

	if (STARTS(code, 1, POP_FP))
		return FRAME_PC_AND_FP;
	if (before >> 56 == POP_FP &&
	    (STARTS(before >> 24, 3, 0xc48348) || STARTS(before, 3, 0xc48148)))
		return FRAME_ONLY_PC;
	if (STARTS(code, 2, 0x870f)) /* ja, in the poll */
		code >>= 48;
	else if (STARTS(code, 3, 0x028541)) /* test %eax,(%r10), in that of older releases */
		code >>= 24;
	return STARTS(code, 1, RETURN) ? FRAME_ONLY_PC : FRAME_WHOLE;
}

/* `entry` is where the method starts once its receiver's class has been checked. */
__noinline int frame_state_at(__u64 entry, __u64 pc)
{
	enum frame_state state =
		pc < entry + MAX_PROLOGUE_BYTES ? prologue_state(entry, pc) : FRAME_WHOLE;

	return state == FRAME_WHOLE ? epilogue_state(pc) : state;
}

/* Whether the instruction before an address is one of the two calls that HotSpot's compilers emit.
 */
static __always_inline bool follows_call(__u64 address)
{
	__u64 before = peek_word(address - 8);

	return STARTS(before >> 24, 1, 0xe8) || before >> 40 == 0xd2ff41;
}
