/* Preloaded into any VM, to make one thread lie for good: over and over it spoils some words of the
 * VM's memory, lets the tracer look, and puts them back. It prints "done" after ROUNDS, and never
 * returns to the VM.
 *
 * After SIGXCPU it burns CPU, to be sampled. After SIGPWR it goes on, one instruction at a time,
 * to the first uprobe in its way, and hits that one again and again. */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-signal-handler): the VM is in guest code or at a probe, and holds no lock */

#define ROUNDS 300
#define MAX_WORDS (1 << 23)
#define LARGEST_REGION (64 << 20)
#define HANDLER_STACK (64 << 10)
#define TRAP_FLAG 0x100
#define BREAKPOINT 0xcc
#define UNBLOCKED_SIGNAL 33 /* glibc lets no thread block it */

static struct word {
	uint64_t *address, truth;
} words[MAX_WORDS];
static size_t word_count;
static int parked;

/* The C library's own state is spoilt too. */
static void call_kernel(long number, long a, const void *b, long c)
{
	__asm__ __volatile__("syscall"
			     : "+a"(number)
			     : "D"(a), "S"(b), "d"(c)
			     : "rcx", "r11", "memory");
}

static void park(int signal_number __attribute__((unused)))
{
	__atomic_add_fetch(&parked, 1, __ATOMIC_SEQ_CST);
	for (;;)
		call_kernel(SYS_pause, 0, NULL, 0);
}

/* They would trip over the lies. */
static void park_other_threads(void)
{
	struct {
		void (*handler)(int);
		unsigned long flags;
		void (*restorer)(int);
		uint64_t mask;
	} action = { park, 0x04000000 /* SA_RESTORER */, park, UINT64_MAX };
	DIR *threads = opendir("/proc/self/task");
	int sent = 0;

	syscall(SYS_rt_sigaction, UNBLOCKED_SIGNAL, &action, NULL, sizeof(action.mask));
	for (struct dirent *entry; threads && (entry = readdir(threads));) {
		int tid = (int)strtol(entry->d_name, NULL, 10);

		sent += tid && tid != gettid() && !tgkill(getpid(), tid, UNBLOCKED_SIGNAL);
	}
	/* One that was ending never answers. */
	for (int ms = 0; ms < 1000 && __atomic_load_n(&parked, __ATOMIC_SEQ_CST) < sent; ms++)
		usleep(1000);
}

/* Leaves out what the liar itself needs, and the page that the kernel reads for rseq. */
static void list_words(const ucontext_t *context)
{
	static char maps[1 << 20];
	uintptr_t thread = (uintptr_t)__builtin_thread_pointer(), start, end;
	uintptr_t handler = context->uc_mcontext.gregs[REG_RSP] - HANDLER_STACK;
	int file = open("/proc/self/maps", O_RDONLY);
	char rights[8];

	for (ssize_t size = 0, got; (got = read(file, maps + size, sizeof(maps) - 1 - size)) > 0;)
		size += got;
	for (char *line, *rest = maps; (line = strsep(&rest, "\n"));) {
		if (sscanf(line, "%lx-%lx %7s", &start, &end, rights) != 3 || rights[1] != 'w' ||
		    rights[3] != 'p' || strstr(line, "liar") || end - start > LARGEST_REGION)
			continue;
		for (uint64_t *at = (uint64_t *)start; at < (uint64_t *)end; at++)
			if (*at && (uintptr_t)at - thread > 4096 &&
			    (uintptr_t)at - handler >= HANDLER_STACK && word_count < MAX_WORDS)
				words[word_count++] = (struct word){ at, *at };
	}
}

static uint64_t chance(uint64_t *seed)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return *seed >> 33;
}

/* A pointer to its own struct makes a cycle; the rest are absurd lengths and strangers. */
static uint64_t lie_for(const struct word *word, uint64_t *seed)
{
	switch (chance(seed) % 5) {
	case 0:
	case 1:
		return (uintptr_t)(word->address - chance(seed) % 8);
	case 2:
		return words[chance(seed) % word_count].truth;
	case 3:
		return UINT64_MAX >> chance(seed) % 48;
	default:
		return word->truth ^ 1ULL << chance(seed) % 32;
	}
}

static void set_words(int round, int lying)
{
	uint64_t places = round, values = ~places;
	size_t gap = 16 << round % 4;

	for (size_t i = chance(&places) % gap; i < word_count; i += 1 + chance(&places) % gap)
		*words[i].address = lying ? lie_for(&words[i], &values) : words[i].truth;
}

static void next_round(const ucontext_t *context)
{
	static int round;

	if (round) {
		set_words(round, 0);
	} else {
		park_other_threads();
		list_words(context);
	}
	if (round++ == ROUNDS) {
		call_kernel(SYS_write, 1, "done\n", 5);
		park(0);
	}
	set_words(round, 1);
}

static void lie_to_samples(int signal_number __attribute__((unused)),
			   siginfo_t *info __attribute__((unused)), void *context)
{
	for (;;) {
		next_round(context);
		for (volatile int turn = 0; turn < 1000000; turn++)
			;
	}
}

static void handle(int signal_number, void (*handler)(int, siginfo_t *, void *))
{
	sigaction(
		signal_number,
		&(struct sigaction){ .sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_RESTART },
		NULL);
}

/* Runs after each instruction, and if the one after the probe stumbles over a lie. */
static void on_step(int signal_number __attribute__((unused)),
		    siginfo_t *info __attribute__((unused)), void *context)
{
	static gregset_t at_probe;
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	if (!at_probe[REG_RIP]) {
		if (*(uint8_t *)registers[REG_RIP] != BREAKPOINT)
			return;
		memcpy(at_probe, registers, sizeof(at_probe));
		handle(SIGSEGV, on_step);
		handle(SIGBUS, on_step);
	}
	for (volatile int i = 0; i < NGREG; i++)
		registers[i] = at_probe[i];
	next_round(context);
}

static void lie_to_a_probe(int signal_number __attribute__((unused)),
			   siginfo_t *info __attribute__((unused)), void *context)
{
	handle(SIGTRAP, on_step);
	((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
	call_kernel(SYS_write, 1, "stepping\n", 9);
}

__attribute__((constructor)) static void await_signals(void)
{
	handle(SIGXCPU, lie_to_samples);
	handle(SIGPWR, lie_to_a_probe);
}

/* NOLINTEND(bugprone-signal-handler) */
