/* x86-64: its registers and its thread pointer, by what they are for. */
#pragma once

/* Not relocated: this layout is the ABI's. */
struct pt_regs {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp, ss;
};

struct thread_struct {
	unsigned long fsbase;
} __attribute__((preserve_access_index));

#define REGS_PC(regs) ((regs)->ip)
#define REGS_STACK(regs) ((regs)->sp)
#define REGS_FRAME(regs) ((regs)->bp)
#define REGS_RESULT(regs) ((regs)->ax)

/* At a function's first instruction. */
#define REGS_ARG1(regs) ((regs)->di)
#define REGS_ARG2(regs) ((regs)->si)
#define REGS_ARG3(regs) ((regs)->dx)
#define REGS_ARG4(regs) ((regs)->cx)

#define TASK_TLS(task) ((task)->thread.fsbase)
