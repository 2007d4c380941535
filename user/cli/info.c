/* vmscope info: which VM, what can be traced, from which source, at what cost; why not, and the
 * cure. */
#include <errno.h>

#include "cli/info_list.h"
#include "cli/info_report.h"
#include "cli/output_options.h"
#include "cli/target_options.h"
#include "output/outfile.h"
#include "probe/kernel.h"

#define KEY_PROBES 0x100

struct info_options {
	struct capture_options capture;
	const char *file;
	struct output_options output;
	bool json, probes;
};

static const struct argp_option options[] = {
	{ "pid", 'p', "PID,...", 0, "Look at this running process, or list several", 0 },
	{ "cgroup", KEY_CGROUP, "PATH", 0, "List the VMs in this cgroup and below", 0 },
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
		state->child_inputs[0] = &info->capture.request;
		break;
	case 'p':
	case KEY_CGROUP:
		return parse_processes(key, text, state, &info->capture);
	case KEY_PROBES:
		info->probes = true;
		break;
	case ARGP_KEY_ARG:
		if (info->file)
			argp_error(state, "give one file, not also '%s'", text);
		info->file = text;
		break;
	case ARGP_KEY_END:
		if (!names_processes(&info->capture) == !info->file)
			argp_error(state, "give either -p PID or a file, or --cgroup PATH");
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
	findings = survey_target(target, &info->capture.request);
	if (info->json)
		info_write_json(outfile_stream(file), findings);
	else
		info_write_text(outfile_stream(file), findings, info->probes);
	findings_free(findings);
	return outfile_commit(file, err);
}

static int list(const struct info_options *info, struct error *err)
{
	struct outfile *file = outfile_open(info->output.path, err);
	struct inventory inventory = { 0 };

	if (!file)
		return -EIO;
	inventory_take(&inventory, &info->capture);
	(info->json ? info_list_json : info_list_text)(outfile_stream(file), &inventory);
	inventory_free(&inventory);
	return outfile_commit(file, err);
}

static int inspect(const struct info_options *info, struct error *err)
{
	pid_t pid = sole_pid(&info->capture);
	struct target target;
	struct process proc;
	int code = pid ? process_open(&proc, pid, err) : 0;

	if (code)
		return code;
	code = pid ? target_from_process(&target, &proc, err)
		   : target_from_file(&target, info->file, err);
	if (!code) {
		code = write_report(info, &target, err);
		target_free(&target);
	}
	if (pid)
		process_close(&proc);
	return code;
}

static int run(int argc, char **argv)
{
	static const struct argp_child children[] = { { &source_argp, 0, NULL, 0 }, { 0 } };
	static const struct argp argp = {
		.options = options,
		.parser = parse,
		.args_doc = "-p PID\n--cgroup PATH\nFILE",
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
	code = outfile_spare(info.output.path, info.file, &err)
		       ?: traces_many(&info.capture) ? list(&info, &err)
						     : inspect(&info, &err);
	capture_options_free(&info.capture);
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
