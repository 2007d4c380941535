/* vmscope info: which VM, what can be traced, from which source, at what cost; why not, and the
 * cure. */
#include <errno.h>
#include <limits.h>

#include "cli/info_report.h"
#include "cli/output_options.h"
#include "cli/target_options.h"
#include "output/outfile.h"
#include "probe/kernel.h"

#define KEY_PROBES 0x100

struct info_options {
	struct request request;
	pid_t pid;
	const char *file;
	struct output_options output;
	bool json, probes;
};

static const struct argp_option options[] = {
	{ "pid", 'p', "PID", 0, "Look at this running process", 0 },
	{ "output", 'o', "FILE", 0, "Write to FILE instead of stdout", 0 },
	{ "format", KEY_FORMAT, "FORMAT", 0, "text (default) or json", 0 },
	{ "list-probes", KEY_PROBES, NULL, 0, "List each USDT probe in the text too", 0 },
	{ 0 },
};

static error_t parse(int key, char *text, struct argp_state *state)
{
	struct info_options *info = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &info->request;
		break;
	case 'p':
		info->pid = (pid_t)parse_integer(state, "-p", text, 1, INT_MAX);
		break;
	case KEY_PROBES:
		info->probes = true;
		break;
	case ARGP_KEY_ARG:
		if (info->file)
			argp_error(state, "give one file, not also '%s'", text);
		info->file = text;
		break;
	case ARGP_KEY_END:
		if (!info->pid == !info->file)
			argp_error(state, "give either -p PID or a file");
		info->json = wants_json(state, &info->output);
		break;
	default:
		return parse_output_option(key, text, state, &info->output);
	}
	return 0;
}

static int write_report(const struct info_options *info, const struct target *target,
			struct error *err)
{
	struct outfile *file = outfile_open(info->output.path, err);
	struct findings *findings;

	if (!file)
		return -EIO;
	findings = survey_target(target, &info->request);
	if (info->json)
		info_write_json(outfile_stream(file), findings);
	else
		info_write_text(outfile_stream(file), findings, info->probes);
	findings_free(findings);
	return outfile_commit(file, err);
}

static int inspect(const struct info_options *info, struct error *err)
{
	struct target target;
	struct process proc;
	int code = info->pid ? process_open(&proc, info->pid, err) : 0;

	if (code)
		return code;
	code = info->pid ? target_from_process(&target, &proc, err)
			 : target_from_file(&target, info->file, err);
	if (!code) {
		code = write_report(info, &target, err);
		target_free(&target);
	}
	if (info->pid)
		process_close(&proc);
	return code;
}

static int run(int argc, char **argv)
{
	static const struct argp_child children[] = { { &source_argp, 0, NULL, 0 }, { 0 } };
	static const struct argp argp = {
		.options = options,
		.parser = parse,
		.args_doc = "-p PID\nFILE",
		.doc = "Tells which VM a process or a program holds, what each command would use "
		       "and cost, and why the others cannot run. It attaches nothing to the "
		       "target.",
		.children = children,
	};
	struct info_options info = { 0 };
	struct kernel kernel;
	struct error err;
	int code;

	argp_parse(&argp, argc, argv, 0, NULL, &info);
	code = outfile_spare(info.output.path, info.file, &err) ?: inspect(&info, &err);
	vec_free(&info.request.probes);
	if (!code || code == -EPIPE)
		return EXIT_OK;
	error_print(&err);
	/* Someone who may not even look at the target will want to know what else they lack. */
	kernel_inspect(&kernel);
	if ((code == -EPERM || code == -EACCES) && kernel_check(&kernel, &err))
		error_print(&err);
	return EXIT_FAILED;
}

SUBCOMMAND(info, .rank = 0, .name = "info",
	   .summary = "which VM, what can be traced and at what cost; why not, and the cure",
	   .run = run);
