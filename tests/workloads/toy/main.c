/* Apart, so that the rest of the toy VM can be a shared library. */
#include "toy.h"

int main(int argc, char **argv)
{
	return toy_main(argc, argv);
}
