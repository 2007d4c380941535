/* The smallest JIT: it prints where its code is, and on each line of input runs it for a while.
 * The tests write the files that describe it. With an argument, it first maps that file. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const unsigned char countdown[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
					   0xcf, 0x75, 0xfb, 0x5d, 0xc3 };

static void run_compiled(void (*code)(long))
{
	clock_t end = clock() + CLOCKS_PER_SEC / 4;

	while (clock() < end)
		code(20000000);
}

int main(int argc, char **argv)
{
	void *code = mmap(NULL, sizeof(countdown), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char line[64];

	if (code == MAP_FAILED || (argc > 1 && mmap(NULL, 1, PROT_READ, MAP_PRIVATE,
						    open(argv[1], O_RDONLY), 0) == MAP_FAILED))
		return 1;
	memcpy(code, countdown, sizeof(countdown));
	setlinebuf(stdout);
	printf("ready\n%p\n", code);
	while (fgets(line, sizeof(line), stdin)) {
		run_compiled((void (*)(long))code);
		puts("done");
	}
	return 0;
}
