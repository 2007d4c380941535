/* Numbers distinct interned frames from 0, in order of first sight. */
#pragma once

#include "model/symbols.h"

/* Zeroed is empty. */
struct numbering {
	VEC(uint32_t) by_frame;	    /* a number plus one, or 0 */
	VEC(const void *) pointers; /* by number */
};

uint32_t numbering_add(struct numbering *numbering, const struct frame *frame);

static inline uint32_t number_of(struct numbering *numbering, const struct frame *frame)
{
	if (frame->number < numbering->by_frame.count && numbering->by_frame.items[frame->number])
		return numbering->by_frame.items[frame->number] - 1;
	return numbering_add(numbering, frame);
}

void numbering_free(struct numbering *numbering);
