/* The registers of LuaJIT's interpreter on arm64, by the names that vm_arm64.dasc gives them. C
 * functions leave these alone, or put them back. */
#pragma once

#define LUAJIT_BASE(regs) ((regs)->x[19])
#define LUAJIT_PC(regs) ((regs)->x[21])
#define LUAJIT_RB(regs) LUAJIT_BASE(regs)
#define LUAJIT_DISPATCH(regs) ((regs)->x[22]) /* GLREG */

/* A helper that saves the base has the pc so many slots on, as it saves registers in their order.
 */
#define LUAJIT_SAVED_PC_SLOTS 2
#define LUAJIT_RETURN_SLOT(cframe) (cframe)

#define LUAJIT_CODE_UNIT 4
#define LUAJIT_NUMBERS_TRACES false
#define LUAJIT_KEEPS_REGISTERS true
