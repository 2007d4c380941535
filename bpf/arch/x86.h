/* x86-64: its registers and its thread pointer, by what they are for. */
#pragma once

#include "bpf/arch/condition.h"

/* Not relocated: this layout is the ABI's. */
struct pt_regs {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp, ss;
};

#define PERF_REGS_WORDS 21 /* the first so many come with a tick */

struct thread_struct {
	unsigned long fsbase;
} RELOCATED;

#define REGS_PC(regs) ((regs)->ip)
#define REGS_STACK(regs) ((regs)->sp)
#define REGS_FRAME(regs) ((regs)->bp)
#define REGS_RESULT(regs) ((regs)->ax)

/* A call pushes its return address. */
#define HAS_LINK_REGISTER 0
#define REGS_LINK(regs) 0

/* An address without the bits that the CPU ignores or checks. */
#define CODE_ADDRESS(word) (word)
#define DATA_ADDRESS(word) (word)

/* Stores are seen in their order, and loads are made in theirs. */
#define STORE_RELEASE(place, value)                              \
	do {                                                     \
		asm volatile("" ::: "memory");                   \
		*(volatile typeof(*(place)) *)(place) = (value); \
	} while (0)
#define ORDER_LOADS(scratch) asm volatile("" ::: "memory")

/* At a function's first instruction. */
#define REGS_ARG1(regs) ((regs)->di)
#define REGS_ARG2(regs) ((regs)->si)
#define REGS_ARG3(regs) ((regs)->dx)
#define REGS_ARG4(regs) ((regs)->cx)

/* By the number that user/arch/insn.h gives it. The stack pointer is not among these. */
#define NUMBERED_REGISTERS 15
#define REGS_NUMBERED(regs, number) (((const __u64 *)(regs))[(number)&15])

/* Of a thread in the kernel. The number is negative unless it came by a system call. */
#define REGS_SYSCALL(regs) ((__s64)(regs)->orig_ax)
#define REGS_SYSCALL_ARG1(regs) ((regs)->di)
#define REGS_SYSCALL_ARG2(regs) ((regs)->si)

#define TASK_TLS(task) ((task)->thread.fsbase)

/* The variables of what is loaded at start lie below the thread pointer. */
#define IS_TLS_DISTANCE(word) ((__s64)(word) < 0)

/* A frame's address is its caller's stack pointer. The frame pointer, where there is one, points to
 * the caller's, and the two make a record just below that address. */
#define RETURN_BELOW_FRAME 8
#define FRAME_RECORD_BYTES 16

/* Where a frame that ends at `base + bytes` has those two, by an unwind_row's `saved`: the number
 * of words down to the frame pointer. 0 for one that is still in its register. */
#define SAVED_RETURN_AT(base, bytes, saved) ((base) + (bytes)-RETURN_BELOW_FRAME)
#define SAVED_FRAME_AT(base, bytes, saved) ((saved) ? (base) + (bytes) - (saved)*8ULL : 0)

/* An entry of the PLT pushes a word just before its last jump. */
#define STUB_FRAME_BYTES(pc) ((pc) % 16 >= 11 ? 16 : 8)

/* From the stack pointer with which a signal's handler returns. */
#define SIGNAL_SAVED_FP 120
#define SIGNAL_SAVED_SP 160
#define SIGNAL_SAVED_PC 168
#define SIGNAL_SAVED_LINK 0
#define IS_SIGNAL_RETURN(code) 0 /* that has a rule of its own */

/* What call, if any, the 8 bytes before an address can end with. */
static inline __attribute__((always_inline)) enum call_kind call_before(__u64 bytes)
{
	if ((bytes >> 48 & 0xf8ff) == 0xd0ff)
		return CALL_BY_REGISTER;
	if ((__u8)(bytes >> 24) == 0xe8)
		return CALL_DIRECT;
	/* By its length: 2, 3, 3, 4, 6, 6 and 7 bytes. */
	return (bytes >> 48 & 0xf8ff) == 0x10ff || (bytes >> 40 & 0xf8ff) == 0x50ff ||
			       (bytes >> 40 & 0xffff) == 0x14ff ||
			       (bytes >> 32 & 0xffff) == 0x54ff ||
			       (bytes >> 16 & 0xf8ff) == 0x90ff ||
			       (bytes >> 16 & 0xffff) == 0x15ff || (bytes >> 8 & 0x7fff) == 0x14ff
		       ? CALL_BY_MEMORY
		       : CALL_NONE;
}

/* Whether a branch is about to be taken. */
static inline __attribute__((always_inline)) int condition_holds(__u8 condition,
								 const struct pt_regs *regs)
{
	__u64 flags = regs->flags;
	__u32 carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
	__u32 sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign ^ overflow;
	__u32 tests = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
		      parity << 5 | less << 6 | (less | zero) << 7 | 1 << 8;

	return (tests >> (condition >> 1) ^ condition) & 1;
}
