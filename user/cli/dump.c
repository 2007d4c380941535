/* vmscope dump: every thread's guest stack, now. */
#include "output/dump.h"

#include <errno.h>

#include "capture/dump.h"
#include "cli/output_options.h"
#include "cli/target_options.h"
#include "output/outfile.h"

enum {
	KEY_TASKS = 0x100,
	KEY_CHILDREN,
	KEY_DEPTH,
	KEY_JITDUMP,
	KEY_NATIVE,
};

struct job {
	struct capture_options capture;
	struct output_options output;
	bool tasks, json;
};

static const struct argp_option options[] = {
	{ "pid", 'p', "PID,...", 0, "The running processes", 0 },
	{ "cgroup", KEY_CGROUP, "PATH", 0, "Every VM in this cgroup and below", 0 },
	{ "children", KEY_CHILDREN, NULL, 0, "Its child processes too", 0 },
	{ "tasks", KEY_TASKS, NULL, 0, "Suspended tasks, greenlets and fibers too", 0 },
	{ "native", KEY_NATIVE, NULL, 0, "The machine's frames too, among the guest's", 0 },
	{ "depth", KEY_DEPTH, "N", 0, "Frames in a stack (default 256; most 4096)", 0 },
	{ "jitdump", KEY_JITDUMP, "FILE", 0, "Name JIT code from this jitdump or perf map", 0 },
	{ "output", 'o', "FILE", 0, "Write it here; .json picks JSON", 0 },
	{ "format", KEY_FORMAT, "FORMAT", 0, "text or json", 0 },
	{ 0 },
};

static error_t parse(int key, char *text, struct argp_state *state)
{
	struct job *job = state->input;

	switch (key) {
	case KEY_CHILDREN:
		job->capture.request.children = true;
		break;
	case KEY_TASKS:
		job->tasks = true;
		break;
	case KEY_NATIVE:
		job->capture.request.native = true;
		break;
	case KEY_DEPTH:
		job->capture.request.depth = parse_integer(state, "--depth", text, 1, MAX_DEPTH);
		break;
	case KEY_JITDUMP:
		job->capture.request.jit_file = text;
		break;
	case ARGP_KEY_END:
		if (!names_processes(&job->capture))
			argp_error(state, "give a process: -p PID, or --cgroup PATH");
		job->json = wants_json(state, &job->output);
		break;
	case 'p':
	case KEY_CGROUP:
		return parse_processes(key, text, state, &job->capture);
	default:
		return parse_output_option(key, text, state, &job->output);
	}
	return 0;
}

static int take_and_write(const struct job *job, struct dump *dump, struct error *err)
{
	struct outfile *out = outfile_open(job->output.path, err);
	int code = out ? dump_take(dump, &job->capture, err) : -EINVAL;

	if (code) {
		outfile_discard(out);
		return code;
	}
	(job->json ? dump_write_json : dump_write_text)(outfile_stream(out), dump);
	code = outfile_commit(out, err);
	return code == -EPIPE ? 0 : code;
}

static int run(int argc, char **argv)
{
	static const struct argp argp = {
		.options = options,
		.parser = parse,
		.args_doc = "-p PID\n--cgroup PATH",
		.doc = "Shows where every thread is, and what it waits for. The process is never "
		       "stopped.\vExamples:\n"
		       "  vmscope dump -p 4242\n"
		       "  vmscope dump -p 4242 --children --tasks --format json",
	};
	struct symbols symbols = { 0 };
	struct dump dump = { 0 };
	struct job job = { 0 };
	struct error err;
	int code;

	argp_parse(&argp, argc, argv, 0, NULL, &job);
	recording_init(&dump.about, &symbols, COMMAND_STACKS);
	dump.has_tasks = job.tasks;
	code = outfile_spare(job.output.path, job.capture.request.jit_file, &err)
		       ?: take_and_write(&job, &dump, &err);
	if (code)
		error_print(&err);
	dump_free(&dump);
	symbols_free(&symbols);
	capture_options_free(&job.capture);
	return code ? EXIT_FAILED : EXIT_OK;
}

SUBCOMMAND(dump, .rank = 5, .name = "dump", .summary = "every thread's guest stack, now",
	   .run = run);
