/* Runs the toy VM between two lines of input: the one linked in, if any, and that of the library
 * that is named, which is loaded only after a first line. */
#include <dlfcn.h>
#include <stdio.h>

void toy_run(void) __attribute__((weak));

static void pause_with(const char *text)
{
	char line[64];

	if (text)
		puts(text);
	fflush(stdout);
	if (!fgets(line, sizeof(line), stdin))
		clearerr(stdin);
}

int main(int argc, char **argv)
{
	void (*run)(void) = NULL;

	pause_with("ready");
	if (argc > 1) {
		void *library = dlopen(argv[1], RTLD_NOW);

		run = library ? (void (*)(void))dlsym(library, "toy_run") : NULL;
		pause_with("loaded");
	}
	if (toy_run)
		toy_run();
	if (run)
		run();
	puts("done");
	pause_with(NULL);
	return 0;
}
