/* Decodes a binary's machine code, to find the places where a probe belongs. */
#pragma once

#include <capstone/capstone.h>

#include "elf/binary.h"

struct x86_decoder;

struct x86_decoder *x86_open(const struct binary *bin);
void x86_close(struct x86_decoder *decoder);

/* The instruction at a link-time address, with details, or NULL. The next call overwrites it. */
const cs_insn *x86_decode(struct x86_decoder *decoder, uint64_t address);

/* The destination of a direct jump, conditional jump or call; 0 for any other instruction. */
uint64_t x86_branch_target(const cs_insn *insn);

/* The place in struct pt_regs of a register, or of its lower half; -1 for any other. */
int x86_saved_index(x86_reg reg);
