/* vmscope info: which VM, what can be traced, from which source, at what cost; why not, and the
 * cure. The text is written from the JSON document, so the two cannot disagree. */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "capture/survey.h"
#include "cli/output_options.h"
#include "cli/target_options.h"
#include "output/outfile.h"
#include "output/words.h"
#include "probe/kernel.h"

#define INDENT "           "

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

static json_object *get(json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

static bool is(json_object *object, const char *key)
{
	return json_object_get_boolean(get(object, key));
}

/* Writes a value between two texts, or nothing at all if it is null. */
static void put(FILE *out, const char *before, json_object *value, const char *after)
{
	if (!value)
		return;
	fputs(before, out);
	put_printable(out, json_object_get_string(value));
	fputs(after, out);
}

static void put_cure(FILE *out, json_object *verdict)
{
	put(out, "", get(verdict, "reason"), "\n");
	put(out, INDENT "hint: ", get(verdict, "hint"), "\n");
}

static void put_verdict(FILE *out, json_object *verdict)
{
	json_object *warnings = get(verdict, "warnings");

	if (!is(verdict, "available")) {
		fputs("unavailable: ", out);
		put_cure(out, verdict);
		return;
	}
	put(out, "", get(verdict, "source"), is(verdict, "exact") ? ", exact" : ", not exact");
	put(out, "; ", get(verdict, "cost"), "\n");
	for (size_t i = 0; i < json_object_array_length(warnings); i++)
		put(out, INDENT "note: ", json_object_array_get_idx(warnings, i), "\n");
}

static void put_command(FILE *out, const char *name, json_object *command)
{
	fprintf(out, "  %-9s", name);
	put_verdict(out, command);
	json_object_object_foreach(get(command, "sources"), source, verdict)
	{
		if (json_object_equal(get(verdict, "source"), get(command, "source")) &&
		    json_object_equal(get(verdict, "reason"), get(command, "reason")))
			continue;
		fprintf(out, INDENT "with --source %s", is(verdict, "available") ? "" : source);
		fputs(is(verdict, "available") ? "" : ", ", out);
		put_verdict(out, verdict);
	}
}

static void put_kernel(FILE *out, json_object *kernel)
{
	put(out, "\nLinux ", get(kernel, "release"), "\n");
	fprintf(out, "  %-9s%s\n", "BTF", is(kernel, "btf") ? "present" : "missing");
	fprintf(out, "  %-9s%s", "rights", get(kernel, "missing_rights") ? "" : "none missing\n");
	put(out, "missing ", get(kernel, "missing_rights"), "\n");
	if (get(kernel, "links"))
		fprintf(out, "  %-9s%s\n", "links",
			strcmp(json_object_get_string(get(kernel, "links")), "perf") != 0
				? "uprobe_multi"
				: "perf: without a sound uprobe_multi (Linux 6.10), probes close "
				  "slowly and a budget allows few windows");
	put(out, "  trap     ", get(kernel, "trap_ns"), " ns");
	put(out, ", and ", get(kernel, "step_ns"), " ns more where it is single-stepped");
	fputs(get(kernel, "trap_ns") ? "\n" : "", out);
	if (!is(kernel, "usable")) {
		fprintf(out, "  %-9s", "tracing");
		put_cure(out, kernel);
	}
}

static void put_probes(FILE *out, json_object *probes, bool each)
{
	size_t count = json_object_array_length(probes);

	if (count)
		fprintf(out, "\nUSDT probes: %zu%s\n", count,
			each ? "" : "; --list-probes shows them");
	for (size_t i = 0; each && i < count; i++) {
		json_object *probe = json_object_array_get_idx(probes, i);

		put(out, "  ", get(probe, "provider"), ":");
		put(out, "", get(probe, "name"), "");
		put(out, "  sites: ", get(probe, "sites"), "");
		put(out, "  arguments: ", get(probe, "arguments"), "");
		fputc('\n', out);
	}
}

static void put_text(FILE *out, json_object *document, bool each_probe)
{
	json_object *target = get(document, "target");

	put(out, "PID ", get(target, "pid"), ": ");
	fputs(get(target, "vm") ? "" : "no VM that vmscope knows", out);
	put(out, "", get(target, "vm"), "");
	put(out, " ", get(target, "version"), "");
	put(out, ", in ", get(target, "file"), "");
	fputs("\n\n", out);
	json_object_object_foreach(get(document, "commands"), name, command)
		put_command(out, name, command);
	fprintf(out,
		"\nWith -p, probes are held under %g%% of the time, and what is exact becomes an "
		"estimate\nwhen events are frequent; --exact lifts that.\n",
		100 * DEFAULT_OVERHEAD);
	put_kernel(out, get(document, "kernel"));
	put_probes(out, get(document, "probes"), each_probe || !get(target, "vm"));
}

static int write_report(const struct info_options *info, const struct target *target,
			struct error *err)
{
	struct outfile *file = outfile_open(info->output.path, err);
	json_object *document;

	if (!file)
		return -EIO;
	document = survey_target(target, &info->request);
	if (info->json)
		fprintf(outfile_stream(file), "%s\n",
			json_object_to_json_string_ext(
				document, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
						  JSON_C_TO_STRING_NOSLASHESCAPE));
	else
		put_text(outfile_stream(file), document, info->probes);
	json_object_put(document);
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
