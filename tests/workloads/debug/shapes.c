/* A program with one private symbol, and types whose layouts test_debug.c knows from the compiler.
 */
#include "shapes.h"

#ifndef SEED
#define SEED 0
#endif

static volatile frame_t private_frame;

int main(void)
{
	return private_frame.tag + SEED;
}
