/* What YJIT and ZJIT keep in x86-64's registers. */
#pragma once

/* C functions leave these two alone, or put them back. */
#define JIT_CONTEXT(regs) ((regs)->r12)
#define JIT_FRAME(regs) ((regs)->r13)

/* Where the stub that ends a frame resumed after a throw leaves the caller's new sp. */
#define JIT_THROW_SP(regs) ((regs)->cx)

/* The return address of the latest call from this function, which stays just below the stack. */
#define LAST_RETURN_ADDRESS(regs) peek_word((regs)->sp - 8)
