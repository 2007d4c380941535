#include "output/numbering.h"

uint32_t numbering_add(struct numbering *numbering, const struct frame *frame)
{
	while (numbering->by_frame.count <= frame->number)
		vec_push(&numbering->by_frame, 0);
	vec_push(&numbering->pointers, frame);
	numbering->by_frame.items[frame->number] = numbering->pointers.count;
	return numbering->pointers.count - 1;
}

void numbering_free(struct numbering *numbering)
{
	vec_free(&numbering->by_frame);
	vec_free(&numbering->pointers);
}
