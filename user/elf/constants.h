/* Finds a string constant in a binary that has no symbol for it. */
#pragma once

#include "elf/binary.h"

/* The link-time address of the first `text` in the first `limit` bytes of .rodata, or 0. */
uint64_t constants_find(struct binary *bin, const char *text, uint64_t limit);

/* The next `text` with a NUL after it that starts past the address `after`, or 0. */
uint64_t constants_next_string(struct binary *bin, const char *text, uint64_t after);

/* Where some bytes first come in .text, or 0: for code that was written in assembly. */
uint64_t constants_find_code(struct binary *bin, const void *bytes, size_t size);

/* Copies the first version, such as "8.5.1" or "8.5.0RC2", that follows `marker` in .rodata. */
bool constants_find_version(struct binary *bin, const char *marker, char *version, size_t size);
