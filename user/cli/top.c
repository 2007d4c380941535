/* The options of `vmscope top`. */
#include <string.h>

#include "cli/target_options.h"
#include "top/top.h"

#define OPTION_VIEW 0x100
#define OPTION_RATE 0x101

static const struct argp_option options[] = {
	{ NULL, 0, NULL, 0, "Screen:", 2 },
	{ "view", OPTION_VIEW, "VIEW", 0,
	  "Start with opcodes, functions, exits, samples, threads or processes", 0 },
	{ "interval", 'i', "SECONDS", 0, "Refresh this often (default 1)", 0 },
	{ "rate", OPTION_RATE, "HZ", 0, "Samples a second of CPU time (default 99)", 0 },
	{ "output", 'o', "FILE", 0,
	  "Where the w key saves (default vmscope-PID-VIEW-TIME.json); the extension picks the "
	  "format",
	  0 },
	{ 0 },
};

static error_t parse(int key, char *text, struct argp_state *state)
{
	struct top_options *top = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &top->capture;
		break;
	case OPTION_VIEW:
		top->first_view = name_index(view_names, VIEW_COUNT, text);
		if (top->first_view < 0)
			argp_error(state,
				   "--view takes opcodes, functions, exits, samples, threads or "
				   "processes, "
				   "not '%s'",
				   text);
		break;
	case OPTION_RATE:
		top->capture.request.rate = parse_integer(state, "--rate", text, 1, 100000);
		break;
	case 'i':
		top->interval = parse_real(state, "-i", text, 0.1, 3600);
		break;
	case 'o':
		if (!strcmp(text, "-"))
			argp_error(state, "-o takes a file: the screen is on stdout");
		top->path = text;
		break;
	case ARGP_KEY_ARG:
		argp_error(state, "top needs the terminal, so it launches nothing: give -p PID");
		break;
	case ARGP_KEY_NO_ARGS:
		if (!names_processes(&top->capture))
			argp_error(state, "give a target: -p PID, or --cgroup PATH");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static int run(int argc, char **argv)
{
	static const struct argp_child children[] = { { .argp = &target_argp }, { 0 } };
	static const struct argp argp = {
		.options = options,
		.parser = parse,
		.args_doc = "-p PID\n--cgroup PATH",
		.doc = "Shows opcodes, functions and exits live, on the whole screen.\v"
		       "Keys: 1 to 6 or Tab switch the view, s sorts, / filters, p pauses, Enter "
		       "opens a row's stacks, Esc goes back, w saves a recording, q quits.\n\n"
		       "Examples:\n"
		       "  vmscope top -p 4242\n"
		       "  vmscope top -p 4242 --view exits -o exits.html",
		.children = children,
	};
	struct top_options top = { .first_view = -1, .interval = 1 };
	struct error err;
	int code;

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &top);
	code = top_run(&top, &err);
	if (code)
		error_print(&err);
	capture_options_free(&top.capture);
	return code ? EXIT_FAILED : EXIT_OK;
}

SUBCOMMAND(top, 6, "top", "opcodes, functions and exits, live on the whole screen", run);
