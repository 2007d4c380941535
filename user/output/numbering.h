/* Numbers distinct pointers from 0, in order of first sight. */
#pragma once

#include <stdint.h>

#include "base/mem.h"

/* Zeroed is empty. */
struct numbering {
	struct numbered *table;
	VEC(const void *) pointers; /* by number */
};

uint32_t number_of(struct numbering *numbering, const void *pointer);
void numbering_free(struct numbering *numbering);
