/* The registers of LuaJIT's interpreter on x86-64, by the names that vm_x64.dasc gives them. */
#pragma once

#define LUAJIT_BASE(regs) ((regs)->dx)
#define LUAJIT_PC(regs) ((regs)->bx)
#define LUAJIT_RB(regs) ((regs)->bp)
#define LUAJIT_DISPATCH(regs) ((regs)->r14)

/* Where a call from the interpreter leaves its return address. */
#define LUAJIT_RETURN_SLOT(cframe) ((cframe)-8)
