/* Where a binary's functions start and end, from its unwind index, which stripping leaves. The
 * compiler's .cold part of a function is an entry of its own. */
#pragma once

#include "base/mem.h"
#include "elf/binary.h"

struct functions {
	VEC(uint64_t) starts; /* ascending, and then the end of .text */
	struct extent text;
};

/* False if the file has no .text or no usable index. */
bool functions_read(struct functions *functions, struct binary *bin);
void functions_free(struct functions *functions);

/* The function around an address, with the padding after it. Its size is 0 if there is none. */
struct extent functions_find(const struct functions *functions, uint64_t address);

static inline bool extent_holds(struct extent extent, uint64_t address)
{
	return address - extent.address < extent.size;
}
