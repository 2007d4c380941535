/* What a uprobe costs on an instruction. This is apart from x86.h, since the headers of Capstone 5
 * and of libbpf cannot be included together. */
#pragma once

#include "elf/binary.h"

/* Whether the kernel emulates the instruction under a uprobe. Any other is single-stepped, which
 * takes a second trap and costs 4 to 13 times as much. */
bool x86_is_emulated(const struct binary *bin, uint64_t address);
