/* Finds a string constant in a binary that has no symbol for it. */
#pragma once

#include "elf/binary.h"

/* The link-time address of the first `text` in the first `limit` bytes of .rodata, or 0. */
uint64_t constants_find(struct binary *bin, const char *text, uint64_t limit);
