/* Turns the assembler operands of a USDT note into something that BPF can evaluate. */
#pragma once

#include "bpf/vm/usdt/abi.h"
#include "elf/binary.h"

/* Reads argument `number`, from 0, of a list such as "8@%rdi -4@16(%rsp)". Only that one has to be
 * readable. Symbols are looked up in `bin`, which may be NULL. The error quotes the argument. */
int usdt_argument_parse(const char *arguments, unsigned number, struct binary *bin,
			struct usdt_operand *operand, struct error *err);
