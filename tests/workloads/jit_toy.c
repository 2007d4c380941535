/* The smallest JIT: it prints where its code is, and the tests write the files that describe it.
 * With an argument it creates and maps that file, as a VM does its jitdump. Lines of input:
 *   ticks      prints the time stamp counter
 *   write HEX  writes those bytes to the file, and does not flush them
 *   any other  runs the code for a while */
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
	puts("done");
}

static void write_hex(FILE *file, const char *hex)
{
	for (unsigned byte; sscanf(hex, "%2x", &byte) == 1; hex += 2)
		fputc(byte, file);
	puts("written");
}

int main(int argc, char **argv)
{
	void *code = mmap(NULL, sizeof(countdown), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	FILE *file = argc > 1 ? fopen(argv[1], "w+") : NULL;
	char line[1024];

	if (code == MAP_FAILED ||
	    (file && mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fileno(file), 0) == MAP_FAILED))
		return 1;
	memcpy(code, countdown, sizeof(countdown));
	setlinebuf(stdout);
	printf("ready\n%p\n", code);
	while (fgets(line, sizeof(line), stdin))
		if (!strcmp(line, "ticks\n"))
			printf("%llu\n", __builtin_ia32_rdtsc());
		else if (!strncmp(line, "write ", strlen("write ")))
			write_hex(file, line + strlen("write "));
		else
			run_compiled((void (*)(long))code);
	return 0;
}
