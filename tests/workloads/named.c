/* The toy VM with a function for each argument, named by it. Each line on stdin calls them all
 * once; a number calls that many more, each with a long name that is new. Every call takes one
 * side exit. */
#include <stdio.h>
#include <stdlib.h>

#include "toy/toy.h"

static void call_named(const char *name)
{
	static struct code code;
	struct call call;

	snprintf(code.name, sizeof(code.name), "%s", name);
	call = toy_enter(NULL, &code);
	vmscope_side_exit(&call, REASON_TYPE, OP_ADD, 0);
	toy_leave(&call);
	vmscope_code_freed(&code);
}

int main(int argc, char **argv)
{
	char line[32], name[201];
	long made = 0;

	setvbuf(stdout, NULL, _IOLBF, 0);
	for (puts("ready"); fgets(line, sizeof(line), stdin); puts("done")) {
		for (int i = 1; i < argc; i++)
			call_named(argv[i]);
		for (long left = strtol(line, NULL, 10); left > 0; left--) {
			snprintf(name, sizeof(name), "%0200ld", made++);
			call_named(name);
		}
	}
	return 0;
}
