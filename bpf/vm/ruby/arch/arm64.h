/* What YJIT and ZJIT keep in arm64's registers. */
#pragma once

#define JIT_CONTEXT(regs) ((regs)->x[20])
#define JIT_FRAME(regs) ((regs)->x[19])
#define JIT_THROW_SP(regs) ((regs)->x[11])

/* A return leaves its address in the link register. */
#define LAST_RETURN_ADDRESS(regs) REGS_LINK(regs)
