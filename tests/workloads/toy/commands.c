/* Runs "COMMAND A B" from each argument, or else from each line of stdin, and answers "done". */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "toy.h"

#define MAX_THREADS 512

static long rounds;
static sem_t wanted, finished;
static pthread_barrier_t together;
static int to_workers[2], from_workers[2];
static char **arguments;

static void run(long a, long b)
{
	(void)b;
	toy_run(a);
}

/* Every thread has run, and so has a block, before any of them ends. */
static void *run_thread(void *unused)
{
	toy_run(rounds);
	pthread_barrier_wait(&together);
	return unused;
}

static void threads(long count, long each)
{
	pthread_t started[MAX_THREADS];

	rounds = each;
	pthread_barrier_init(&together, NULL, (unsigned)count);
	for (long i = 0; i < count; i++)
		pthread_create(&started[i], NULL, run_thread, NULL);
	for (long i = 0; i < count; i++)
		pthread_join(started[i], NULL);
	pthread_barrier_destroy(&together);
}

static void brief_threads(long count, long each)
{
	for (long i = 0; i < count; i += 4)
		threads(4, each);
}

static void *serve(void *unused)
{
	while (!sem_wait(&wanted)) {
		toy_run(rounds);
		sem_post(&finished);
	}
	return unused;
}

static void pool(long count, long b)
{
	pthread_t thread;

	(void)b;
	while (count--)
		pthread_create(&thread, NULL, serve, NULL);
}

static void wake(long count, long each)
{
	rounds = each;
	for (long i = 0; i < count; i++)
		sem_post(&wanted);
	for (long i = 0; i < count; i++)
		sem_wait(&finished);
}

static void call_once(const struct code *code)
{
	struct call call = toy_enter(NULL, code);

	vmscope_op_at(OP_ADD, &call, code, 0);
	vmscope_side_exit(&call, REASON_TYPE, OP_ADD, 0);
	toy_leave(&call);
}

/* Calls each of `count` functions, `times` times over. */
static void many(long count, long times)
{
	static struct code *codes;

	if (!codes)
		codes = (struct code *)calloc(100000, sizeof(*codes));
	for (long i = 0; codes && i < count * times; i++) {
		if (!codes[i % count].name[0])
			snprintf(codes[i % count].name, sizeof(codes->name), "f%ld", i % count);
		call_once(&codes[i % count]);
	}
}

/* Makes, calls and frees `count` functions at one address, with `names` names between them. */
static void churn(long count, long names)
{
	static struct code code;

	for (long i = 0; i < count; i++) {
		snprintf(code.name, sizeof(code.name), "made%ld", i % names);
		call_once(&code);
		vmscope_code_freed(&code);
	}
}

static void odd_names(long a, long b)
{
	static struct code codes[3] = { { "héllo→世界", 1 }, { "bad\xff", 2 }, { "", 3 } };

	(void)a, (void)b;
	memset(codes[2].name, 'n', 1000);
	for (int i = 0; i < 3; i++)
		call_once(&codes[i]);
}

static void descend(const struct call *caller, long depth, long exits)
{
	static const struct code code = { "descend", 30 };
	struct call call = toy_enter(caller, &code);

	if (depth > 1)
		descend(&call, depth - 1, exits);
	while (depth == 1 && exits--)
		vmscope_side_exit(&call, REASON_OVERFLOW, OP_CALL, toy_run);
	toy_leave(&call);
}

static void deep(long depth, long exits)
{
	descend(NULL, depth, exits);
}

static ucontext_t resumer, fiber;
static struct call fiber_call;

static void fiber_body(void)
{
	static const struct code body = { "fiber", 40 }, step = { "step", 50 };

	fiber_call = toy_enter(NULL, &body);
	for (;;) {
		struct call call = toy_enter(&fiber_call, &step);

		toy_leave(&call);
		swapcontext(&fiber, &resumer);
	}
}

static void fibers(long switches, long b)
{
	static const struct code code = { "scheduler", 60 };
	static char room[1 << 18];
	struct call call = toy_enter(NULL, &code);

	(void)b;
	getcontext(&fiber);
	fiber.uc_stack.ss_sp = room;
	fiber.uc_stack.ss_size = sizeof(room);
	makecontext(&fiber, fiber_body, 0);
	for (long i = 0; i < switches; i++) {
		vmscope_resume(i ? &fiber_call : NULL);
		swapcontext(&resumer, &fiber);
		vmscope_yield();
	}
	toy_leave(&call);
}

/* Children that wait for work, like a pre-fork server's. */
static void prefork(long count, long b)
{
	long each;

	(void)b;
	if (pipe(to_workers) || pipe(from_workers))
		exit(1);
	while (count--)
		if (!fork()) {
			close(to_workers[1]);
			while (read(to_workers[0], &each, sizeof(each)) > 0) {
				toy_run(each);
				if (write(from_workers[1], "", 1) != 1)
					break;
			}
			exit(0);
		}
}

static void jobs(long count, long each)
{
	char byte;

	for (long i = 0; i < count; i++)
		if (write(to_workers[1], &each, sizeof(each)) < 0)
			exit(1);
	while (count-- && read(from_workers[0], &byte, 1) == 1)
		;
}

/* Children that work at once and exit. */
static void spawn(long count, long each)
{
	while (count--) {
		pid_t child = fork();

		if (!child) {
			toy_run(each);
			exit(0);
		}
		waitpid(child, NULL, 0);
	}
}

static void end(long code, long signal_number)
{
	if (signal_number)
		raise((int)signal_number);
	exit((int)code);
}

static void reexec(long a, long b)
{
	(void)a, (void)b;
	execv("/proc/self/exe", arguments);
}

#ifndef VMSCOPE_DISABLE
/* Corrupts what the tracer reads. The VM must run no hook afterwards. */
static void lie(long which, long b)
{
	struct vmscope_thread_ *block = vmscope_state_.threads;

	(void)b;
	if (which == 0)
		block->next = block;
	if (which == 1)
		block->cell_count = block->depth = block->index = UINT32_MAX;
	if (which == 2)
		vmscope_state_.names_size = UINT32_MAX;
	if (which == 3)
		memset(block->events, 0xf0, sizeof(block->events)), block->written = UINT64_MAX;
	if (which == 4 && vmscope_state_.names)
		memset(vmscope_state_.names, 0xff, vmscope_state_.names_size = 1 << 20);
	vmscope_fold_(block);
	vmscope_fire_frames_(block);
}
#endif

static const struct {
	const char *name;
	void (*run)(long, long);
} commands[] = {
	{ "run", run },	      { "threads", threads }, { "brief", brief_threads },
	{ "pool", pool },     { "wake", wake },	      { "many", many },
	{ "churn", churn },   { "names", odd_names }, { "deep", deep },
	{ "fibers", fibers }, { "prefork", prefork }, { "jobs", jobs },
	{ "spawn", spawn },   { "end", end },	      { "exec", reexec },
#ifndef VMSCOPE_DISABLE
	{ "lie", lie },
#endif
};

static void obey(char *line)
{
	size_t length = strcspn(line, " \n");
	char *rest = line + length;
	long a = strtol(rest, &rest, 10), b = strtol(rest, NULL, 10);

	for (size_t i = 0; i < sizeof(commands) / sizeof(commands[0]); i++)
		if (strlen(commands[i].name) == length &&
		    !strncmp(commands[i].name, line, length)) {
			commands[i].run(a, b);
			puts("done");
		}
}

int toy_main(int argc, char **argv)
{
	char line[128];

	arguments = argv;
	setvbuf(stdout, NULL, _IOLBF, 0);
	sem_init(&wanted, 0, 0);
	sem_init(&finished, 0, 0);
	for (int i = 1; i < argc; i++)
		obey(argv[i]);
	if (argc > 1)
		return 0;
	puts("ready");
	while (fgets(line, sizeof(line), stdin))
		obey(line);
	return 0;
}
