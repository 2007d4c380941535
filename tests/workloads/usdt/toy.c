/* A make-believe VM with probes of its own. toy_run() is the whole of its work, so that it can be
 * built into a program or a library. */
#include <string.h>
#include <sys/sdt.h>

#define ROUNDS 120

static const char *names[] = { "add", "jump", "load" };
static struct {
	long before;
	short code;
} machine;
int table[4];
long global;
static __thread int local;
const char exported[] = "exported";

/* Keeps the compiler from knowing what the variables hold. */
void toy_set(int value, const char *name)
{
	machine.code = (short)-value;
	global = value + 1;
	local = value + 2;
	for (int i = 0; i < 4; i++)
		table[i] = value + 10 + i;
	names[0] = name;
}

/* The compiler chooses where these arguments lie. */
__attribute__((noinline)) void toy_compiled(const int *pointer, long i)
{
	DTRACE_PROBE1(toy, compiled, machine.code);
	DTRACE_PROBE1(toy, compiled, global);
	DTRACE_PROBE1(toy, compiled, local);
	DTRACE_PROBE1(toy, compiled, table[3]);
	DTRACE_PROBE1(toy, compiled, table[i & 1]);
	DTRACE_PROBE1(toy, compiled, pointer[i % 2 + 1]);
	DTRACE_PROBE1(toy, compiled, -5);
	DTRACE_PROBE1(toy, compiled, (unsigned char)(i % 2 + 254));
	DTRACE_PROBE1(toy, compiled, names[i % 3]);
	DTRACE_PROBE1(toy, compiled, (const char *)"literal");
	DTRACE_PROBE1(toy, compiled, (const char *)exported);
}

/* These are forms that a compiler chooses only now and then, or that cannot be read. */
static void by_hand(void)
{
#ifdef __x86_64__
	/* clang-format off */
	__asm__ volatile(STAP_PROBE_ASM(toy, by_hand, 1@%%ah)
			 STAP_PROBE_ASM(toy, by_hand, -1@%%al)
			 STAP_PROBE_ASM(toy, by_hand, -4@-4(%%rdx,%%rcx,4))
			 STAP_PROBE_ASM(toy, by_hand, -4@table+4(%%rip))
			 STAP_PROBE_ASM(toy, partly, -4@%%ecx)
			 STAP_PROBE_ASM(toy, partly, 8@%%xmm0)
			 STAP_PROBE_ASM(toy, beside, 8f@.LC99(%%rip) -4@%%ecx)
			 STAP_PROBE_ASM(toy, wild, -4@(%%rcx))
			 : : "a"(0x12fe), "c"(3L), "d"(table) : "memory");
	/* clang-format on */
#endif
}

/* One buffer holds every name in turn, with no NUL after it. */
static void call(const char *name, int level, int leaves)
{
	static char buffer[32];
	int length = (int)strlen(name);

	memset(buffer, '#', sizeof(buffer));
	for (int i = 0; i < length; i++)
		buffer[i] = name[i];
	__asm__ volatile("" : : "r"(buffer) : "memory");
	DTRACE_PROBE5(toy, call__begin, &buffer[0], length, (const char *)"main.toy", 10 * level,
		      level);
	if (level == 1) {
		call("inner", 2, 1);
		call("thrown", 2, 0);
	}
	if (leaves)
		DTRACE_PROBE1(toy, call__end, level);
}

void toy_run(void)
{
	static const int numbers[] = { 0, 1000, 2000 };

	toy_set(100, "add");
	for (long i = 0; i < ROUNDS; i++) {
		toy_compiled(numbers, i);
		by_hand();
		call("outer", 1, 1);
		DTRACE_PROBE2(toy, step, names[i % 3], (const char *)(i < 30 ? "early" : "late"));
		if (i % 4 == 0)
			DTRACE_PROBE4(toy, bail, (const char *)(i % 8 ? "overflow" : "type"), 7,
				      (const char *)"outer", 12);
	}
}
