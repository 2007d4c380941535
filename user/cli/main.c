/* Finds the subcommand and runs it. */
#include <signal.h>
#include <string.h>

#include "base/error.h"
#include "base/mem.h"
#include "base/text.h"
#include "cli/command.h"

#define MAX_RANK 32
#define DEFAULT_COMMAND "overview"

/* The linker gathers the SUBCOMMAND entries between these. */
extern const struct subcommand *const __start_subcommands[] __attribute__((weak));
extern const struct subcommand *const __stop_subcommands[] __attribute__((weak));

const char *argp_program_version = "vmscope " VMSCOPE_VERSION;

static void print_usage(FILE *out)
{
	const struct subcommand *const *entry;

	fputs("Usage: vmscope -p PID\n"
	      "       vmscope COMMAND [OPTION...] -p PID[,PID...]\n"
	      "       vmscope COMMAND [OPTION...] --cgroup PATH\n"
	      "       vmscope COMMAND [OPTION...] -- PROGRAM [ARG...]\n"
	      "Shows the opcodes, calls and JIT side exits of a running language VM.\n\n"
	      "Commands:\n",
	      out);
	for (int rank = 0; rank < MAX_RANK; rank++)
		for (entry = __start_subcommands; entry < __stop_subcommands; entry++)
			if ((*entry)->rank == rank)
				fprintf(out, "  %-9s%s\n", (*entry)->name, (*entry)->summary);
	fputs("\nExamples:\n"
	      "  vmscope -p 4242                      why it is slow, and what to run next\n"
	      "  vmscope info -p 4242                 what can be traced, and at what cost\n"
	      "  vmscope ops -p 4242 -d 5             five seconds of opcodes\n"
	      "  vmscope calls -- lua fib.lua         every call of one run\n"
	      "  vmscope exits -p 4242 -o exits.html  side exits until Ctrl-C, as a page\n\n"
	      "`vmscope COMMAND --help` lists a command's options.\n",
	      out);
}

int main(int argc, char **argv)
{
	static char name[64];
	const struct subcommand *const *entry;
	int words;

	text_init();
	signal(SIGPIPE, SIG_IGN);
	argp_err_exit_status = EXIT_USAGE;
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_usage(stdout);
		return EXIT_OK;
	}
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
		puts(argp_program_version);
		return EXIT_OK;
	}
	/* With no command, its name takes the place of the program's. */
	words = argv[1][0] == '-' ? 0 : 1;
	for (entry = __start_subcommands; entry < __stop_subcommands; entry++)
		if (!strcmp(words ? argv[1] : DEFAULT_COMMAND, (*entry)->name)) {
			snprintf(name, sizeof(name), "vmscope %s", (*entry)->name);
			argv[words] = name;
			return (*entry)->run(argc - words, argv + words);
		}
	log_line("there is no command '%s'; `vmscope --help` lists them", argv[1]);
	return EXIT_USAGE;
}
