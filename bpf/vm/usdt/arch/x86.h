/* The registers that an argument may name on x86-64. */
#pragma once

/* From R15 to DI, the order is that of struct pt_regs. */
enum usdt_register {
	USDT_ZERO,
	USDT_R15,
	USDT_R14,
	USDT_R13,
	USDT_R12,
	USDT_BP,
	USDT_BX,
	USDT_R11,
	USDT_R10,
	USDT_R9,
	USDT_R8,
	USDT_AX,
	USDT_CX,
	USDT_DX,
	USDT_SI,
	USDT_DI,
	USDT_SP,
	USDT_REGISTERS,
};

/* So many, from USDT_ZERO + 1 on, are the first words of struct pt_regs. */
#define USDT_LEADING_REGISTERS USDT_DI
#define USDT_STACK USDT_SP
