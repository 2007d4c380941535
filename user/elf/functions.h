/* Where a binary's functions start and end, from .eh_frame, which stripping leaves. The compiler's
 * .cold part of a function is one of its own. */
#pragma once

#include "elf/binary.h"

/* The function around a link-time address. Its size is 0 if there is none. */
struct extent function_around(struct binary *bin, uint64_t address);

/* The first that starts after the address, likewise. */
struct extent function_after(struct binary *bin, uint64_t address);
