/* The registers that an argument may name on arm64. */
#pragma once

enum usdt_register {
	USDT_ZERO,
	USDT_X0,
	USDT_X30 = USDT_X0 + 30,
	USDT_SP,
	USDT_REGISTERS,
};

#define USDT_LEADING_REGISTERS USDT_X30
#define USDT_STACK USDT_SP
