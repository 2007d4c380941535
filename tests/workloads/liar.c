/* Preloaded into any VM. SIGXCPU makes the interrupted thread lie for good: over and over it spoils
 * some words of the VM's memory, burns CPU so that it is sampled, and puts them back. It prints
 * "done" after ROUNDS, and never returns to the VM. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* NOLINTBEGIN(bugprone-signal-handler): the VM is spinning in guest code, and holds no lock */

#define ROUNDS 300
#define MAX_WORDS (1 << 22)
#define LARGEST_REGION (64 << 20)

struct word {
	uint64_t *address, truth;
};

/* The C library's own state is spoilt too. */
static void call_kernel(long number, long a, const void *b, long c)
{
	__asm__ __volatile__("syscall"
			     : "+a"(number)
			     : "D"(a), "S"(b), "d"(c)
			     : "rcx", "r11", "memory");
}

static uint64_t chance(uint64_t *seed)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return *seed >> 33;
}

/* Leaves out this thread's C stack, and the page that the kernel reads for rseq. */
static size_t list_words(struct word *words)
{
	uintptr_t thread = (uintptr_t)__builtin_thread_pointer(), start, end;
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512], rights[8];
	size_t count = 0;

	while (maps && fgets(line, sizeof(line), maps)) {
		if (sscanf(line, "%lx-%lx %7s", &start, &end, rights) != 3 ||
		    strcmp(rights, "rw-p") != 0 || strstr(line, "[stack]") ||
		    strstr(line, "liar") || end - start > LARGEST_REGION)
			continue;
		for (uint64_t *at = (uint64_t *)start; at < (uint64_t *)end; at++)
			if (*at && (uintptr_t)at - thread > 4096 && count < MAX_WORDS)
				words[count++] = (struct word){ at, *at };
	}
	return count;
}

/* A pointer to its own struct makes a cycle; the rest are absurd lengths and strangers. */
static uint64_t lie_for(const struct word *words, size_t count, size_t index, uint64_t *seed)
{
	switch (chance(seed) % 5) {
	case 0:
	case 1:
		return (uintptr_t)(words[index].address - chance(seed) % 8);
	case 2:
		return words[chance(seed) % count].truth;
	case 3:
		return UINT64_MAX >> chance(seed) % 48;
	default:
		return words[index].truth ^ 1ULL << chance(seed) % 32;
	}
}

static void lie(int signal_number)
{
	struct word *words = mmap(NULL, MAX_WORDS * sizeof(*words), PROT_READ | PROT_WRITE,
				  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	size_t count = list_words(words);
	uint64_t seed = (uint64_t)signal_number;

	for (int round = 0; round < ROUNDS && count; round++) {
		size_t gap = 16 << round % 4;
		uint64_t replay = seed, values = ~seed;

		for (size_t i = chance(&seed) % gap; i < count; i += 1 + chance(&seed) % gap)
			*words[i].address = lie_for(words, count, i, &values);
		for (volatile int turn = 0; turn < 1000000; turn++)
			;
		for (size_t i = chance(&replay) % gap; i < count; i += 1 + chance(&replay) % gap)
			*words[i].address = words[i].truth;
	}
	call_kernel(SYS_write, 1, "done\n", 5);
	for (;;)
		call_kernel(SYS_pause, 0, NULL, 0);
}

__attribute__((constructor)) static void await_signal(void)
{
	signal(SIGXCPU, lie);
}

/* NOLINTEND(bugprone-signal-handler) */
