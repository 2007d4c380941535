/* The registers of LuaJIT's interpreter on x86-64, by the names that vm_x64.dasc gives them. */
#pragma once

#define LUAJIT_BASE(regs) ((regs)->dx)
#define LUAJIT_PC(regs) ((regs)->bx)
#define LUAJIT_RB(regs) ((regs)->bp)
#define LUAJIT_DISPATCH(regs) ((regs)->r14)

/* Where a call from the interpreter leaves its return address. */
#define LUAJIT_RETURN_SLOT(cframe) ((cframe)-8)
#define LUAJIT_SAVED_PC_SLOTS (-1) /* from where a helper has pushed RB to the pc */

#define LUAJIT_CODE_UNIT 1	     /* bytes, in which a snapshot gives its place */
#define LUAJIT_NUMBERS_TRACES true   /* a running trace has its number in vmstate */
#define LUAJIT_KEEPS_REGISTERS false /* the base and the pc outlast every call of a helper */
