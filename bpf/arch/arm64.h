/* arm64: its registers and its thread pointer, by what they are for. x86.h says what each name
 * means. */
#pragma once

#include "bpf/arch/condition.h"

/* Not relocated: it starts with the ABI's user_pt_regs, and what follows has never moved. */
struct pt_regs {
	__u64 x[31], sp, pc, pstate;
	__u64 orig_x0;
	__s32 syscallno, unused;
};

#define PERF_REGS_WORDS 34

/* The kernel saves it there when a thread leaves a CPU, and as a new one starts. */
struct thread_struct {
	struct {
		unsigned long tp_value;
	} RELOCATED uw;
} RELOCATED;

#define REGS_PC(regs) ((regs)->pc)
#define REGS_STACK(regs) ((regs)->sp)
#define REGS_FRAME(regs) ((regs)->x[29])
#define REGS_RESULT(regs) ((regs)->x[0])

#define HAS_LINK_REGISTER 1
#define REGS_LINK(regs) CODE_ADDRESS((regs)->x[30])

/* A return address is signed in the bits above 48, and a pointer may have a tag in its top byte. */
#define CODE_ADDRESS(word) ((word) & ((1ULL << 48) - 1))
#define DATA_ADDRESS(word) ((word) & ((1ULL << 56) - 1))

/* BPF has no fence, but an exchange is ordered against everything. */
#define STORE_RELEASE(place, value) ((void)__sync_lock_test_and_set(place, value))
#define ORDER_LOADS(scratch) STORE_RELEASE(scratch, *(scratch))

#define REGS_ARG1(regs) ((regs)->x[0])
#define REGS_ARG2(regs) ((regs)->x[1])
#define REGS_ARG3(regs) ((regs)->x[2])
#define REGS_ARG4(regs) ((regs)->x[3])

#define NUMBERED_REGISTERS 31
#define REGS_NUMBERED(regs, number) (((const __u64 *)(regs))[(number)&31])

#define REGS_SYSCALL(regs) ((__s64)(regs)->syscallno)
#define REGS_SYSCALL_ARG1(regs) ((regs)->orig_x0)
#define REGS_SYSCALL_ARG2(regs) ((regs)->x[1])

#define TASK_TLS(task) ((task)->thread.uw.tp_value)

/* Those variables lie just above the thread pointer, and no program is loaded so low. */
#define IS_TLS_DISTANCE(word) ((word) < 0x400000)

/* The frame pointer leads to the same record, but that may lie anywhere in its frame. */
#define RETURN_BELOW_FRAME 8
#define FRAME_RECORD_BYTES 16

/* An unwind_row's `saved` counts words upwards, as frames are saved near their bottom: one more
 * than those up to the return address, and a flag if the frame pointer is just below that. */
#define SAVED_WITH_FRAME 0x80
#define SAVED_RETURN_AT(base, bytes, saved) \
	((saved) ? (base) + ((saved) % SAVED_WITH_FRAME - 1) * 8ULL : 0)
#define SAVED_FRAME_AT(base, bytes, saved) \
	((saved)&SAVED_WITH_FRAME ? SAVED_RETURN_AT(base, bytes, saved) - 8 : 0)

#define STUB_FRAME_BYTES(pc) 0

/* A handler returns to "mov x8, #__NR_rt_sigreturn; svc #0" in the vDSO, which has no rule. */
#define SIGNAL_SAVED_FP 544
#define SIGNAL_SAVED_LINK 552
#define SIGNAL_SAVED_SP 560
#define SIGNAL_SAVED_PC 568
#define IS_SIGNAL_RETURN(code) ((code) == 0xd4000001d2801168)

static inline __attribute__((always_inline)) enum call_kind call_before(__u64 bytes)
{
	__u32 insn = bytes >> 32;

	if (insn >> 26 == 0x25) /* bl */
		return CALL_DIRECT;
	/* blr, also with authentication */
	return (insn & 0xfefff000) == 0xd63f0000 ? CALL_BY_REGISTER : CALL_NONE;
}

static inline __attribute__((always_inline)) int condition_holds(__u8 condition,
								 const struct pt_regs *regs)
{
	__u64 flags = regs->pstate;
	__u32 sign = flags >> 31 & 1, zero = flags >> 30 & 1, below = ~flags >> 29 & 1;
	__u32 overflow = flags >> 28 & 1, less = sign ^ overflow;
	__u32 tests = overflow | below << 1 | zero << 2 | (below | zero) << 3 | sign << 4 |
		      less << 6 | (less | zero) << 7 | 1 << 8;

	return (tests >> (condition >> 1) ^ condition) & 1;
}
