/* The toy VM with a function for each argument, named by it. Each line on stdin calls them all
 * once, and each call takes one side exit. */
#include <stdio.h>

#include "toy/toy.h"

int main(int argc, char **argv)
{
	static struct code codes[16];
	char line[16];

	setvbuf(stdout, NULL, _IOLBF, 0);
	for (puts("ready"); fgets(line, sizeof(line), stdin); puts("done"))
		for (int i = 1; i < argc && i < 16; i++) {
			struct call call;

			snprintf(codes[i].name, sizeof(codes[i].name), "%s", argv[i]);
			call = toy_enter(NULL, &codes[i]);
			vmscope_side_exit(&call, REASON_TYPE, OP_ADD, 0);
			toy_leave(&call);
		}
	return 0;
}
