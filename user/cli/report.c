/* `vmscope report`: saved recordings in any format. It needs no rights. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>

#include "cli/output_options.h"
#include "output/functions.h"
#include "output/saved/load.h"
#include "output/saved/merge.h"
#include "output/outfile.h"
#include "output/text/progress.h"
#include "output/text/report.h"

#define MANY_ROWS 100000 /* writing them takes long enough to notice */

enum {
	OPTION_DIFF = 0x100,
	OPTION_ID
};

typedef VEC(char *) path_list;

struct report {
	struct output_options output;
	path_list files, bases;
	long documents; /* in the files */
	uint64_t id;	/* 0 if not asked for */
	struct symbols symbols;
	struct recording rec, base;
};

static const struct argp_option options[] = {
	{ "output", 'o', "FILE", 0, "Write to FILE; its extension picks the format", 0 },
	{ "format", KEY_FORMAT, "F", 0, format_help, 0 },
	{ "diff", OPTION_DIFF, "BASE", 0,
	  "Show what grew and shrank since BASE, as text, svg or html; repeat it to merge bases",
	  0 },
	SOURCE_DIR_OPTION,
	{ "id", OPTION_ID, "K", 0, "Print one of the events that --last kept", 0 },
	{ 0 },
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct report *report = state->input;

	switch (key) {
	case OPTION_DIFF:
		vec_push(&report->bases, arg);
		return 0;
	case OPTION_ID:
		report->id = parse_integer(state, "--id", arg, 1, LONG_MAX);
		return 0;
	case ARGP_KEY_ARG:
		vec_push(&report->files, arg);
		return 0;
	case ARGP_KEY_END:
		if (!report->files.count)
			argp_error(state, "name a recording, or - for standard input");
		if (report->id && (report->files.count > 1 || report->bases.count))
			argp_error(state, "--id takes one recording, and no --diff");
		return 0;
	default:
		return parse_output_option(key, arg, state, &report->output);
	}
}

static const struct argp parser = {
	.options = options,
	.parser = parse_option,
	.args_doc = "FILE...",
	.doc = "Shows saved recordings, gzipped or not, in any format. Several are merged.\v"
	       "Examples:\n"
	       "  vmscope report exits.json -o exits.html\n"
	       "  vmscope report web1.json.gz web2.json.gz --format counts\n"
	       "  vmscope report after.json --diff before.json -o change.svg\n"
	       "  vmscope report exits.json --id 4711",
};

static int check_distinct(const path_list *paths, struct error *err)
{
	struct file_id *ids = xcalloc(paths->count, sizeof(*ids));
	int status = 0;

	for (size_t i = 0; i < paths->count && !status; i++) {
		ids[i] = input_id(paths->items[i]);
		for (size_t earlier = 0; earlier < i && !status; earlier++)
			if (is_same_file(ids[earlier], ids[i]))
				status = fail_hint(err, -EINVAL, "name it once",
						   "%s and %s are the same file, which would be "
						   "counted twice",
						   paths->items[earlier], paths->items[i]);
	}
	free(ids);
	return status;
}

/* Only one recording, written again as a recording, may take its own place. */
static int spare_inputs(const struct report *report, const struct format *format, struct error *err)
{
	const char *path = report->output.path;
	int status = 0;

	if (report->documents == 1 && format == &format_json &&
	    outfile_harm(path, report->files.items[0]) == HARM_REPLACES)
		return 0;
	vec_each(input, &report->files)
		status = status ?: outfile_spare(path, *input, err);
	vec_each(input, &report->bases)
		status = status ?: outfile_spare(path, *input, err);
	return status;
}

static int load(struct report *report, struct error *err)
{
	report->documents = recordings_load(&report->rec, &report->symbols, report->files.items,
					    report->files.count, err);
	if (report->documents < 0 || !report->bases.count)
		return report->documents < 0 ? -EINVAL : 0;
	if (recordings_load(&report->base, &report->symbols, report->bases.items,
			    report->bases.count, err) < 0)
		return -EINVAL;
	functions_align(&report->base, &report->rec);
	functions_align(&report->rec, &report->base);
	return recordings_match(&report->rec, report->files.items[0], &report->base,
				report->bases.items[0], "compare", err);
}

static int print_kept_event(const struct report *report, FILE *out, struct error *err)
{
	const struct recording *rec = &report->rec;
	uint64_t oldest = UINT64_MAX, newest = 0;

	vec_each(event, &rec->recent) {
		if (event->id == report->id) {
			write_kept_event(out, rec, event);
			return 0;
		}
		oldest = event->id < oldest ? event->id : oldest;
		newest = event->id > newest ? event->id : newest;
	}
	if (!rec->recent.count)
		return fail_hint(err, -ENOENT,
				 "`vmscope exits` and `vmscope stacks` keep them with --last",
				 "%s holds no single events", report->files.items[0]);
	error_set(err, "event %" PRIu64 " %s: %s holds ids %" PRIu64 " to %" PRIu64, report->id,
		  report->id < oldest	? "was evicted"
		  : report->id > newest ? "was never taken"
					: "was not kept",
		  report->files.items[0], oldest, newest);
	if (report->id < oldest)
		error_hint(err, "a larger --last keeps more");
	return -ENOENT;
}

static const struct format *choose_format(const struct report *report, struct error *err)
{
	const struct format *format = format_choose(report->output.format_name, report->output.path,
						    report->rec.command, err);

	if (!format)
		return NULL;
	if (report->bases.count && !format->diff)
		error_set(err, "--diff is shown as text, svg or html, not as %s", format->name);
	else if (report->id && format != &format_text)
		error_set(err, "--id is shown as text, not as %s", format->name);
	else if (format->binary && outfile_is_terminal(report->output.path))
		error_set(err, "%s is not for a terminal: give -o FILE", format->name);
	else if (!spare_inputs(report, format, err))
		return format;
	return NULL;
}

/* A reader of stdout may be writing to the terminal too, so only a file gets progress. */
static void write_report(const struct report *report, const struct format *format, FILE *out,
			 const struct render_options *render)
{
	struct progress progress = { 0 };
	const char *path = report->output.path;

	if (path && !outfile_is_terminal(path) && strcmp(path, "-") != 0 &&
	    rows_count(&report->rec.rows) >= MANY_ROWS)
		progress_say(&progress, "writing the report");
	format->write(out, &report->rec, render);
	progress_clear(&progress);
}

static enum exit_status make_report(struct report *report, struct error *err)
{
	struct outfile *file = outfile_open(report->output.path, err);
	struct render_options render = render_options_for(report->output.path);
	const struct format *format;
	int status;

	if (!file || load(report, err)) {
		outfile_discard(file);
		return EXIT_FAILED;
	}
	format = choose_format(report, err);
	if (!format || (report->id && print_kept_event(report, outfile_stream(file), err))) {
		outfile_discard(file);
		return format ? EXIT_FAILED : EXIT_USAGE;
	}
	if (format == &format_html)
		sources_find(&report->rec, &report->output.source_folders, true);
	render.base = report->bases.count ? &report->base : NULL;
	if (!report->id)
		write_report(report, format, outfile_stream(file), &render);
	if (!report->id && !format->summary)
		format_log_caveats(&report->rec);
	status = outfile_commit(file, err);
	return status && status != -EPIPE ? EXIT_FAILED : EXIT_OK;
}

static int run(int argc, char **argv)
{
	struct report report = { 0 };
	enum exit_status status;
	struct error err;

	argp_parse(&parser, argc, argv, 0, NULL, &report);
	if (check_distinct(&report.files, &err) || check_distinct(&report.bases, &err))
		status = EXIT_USAGE;
	else
		status = make_report(&report, &err);
	if (status != EXIT_OK)
		error_print(&err);
	recording_free(&report.rec);
	recording_free(&report.base);
	symbols_free(&report.symbols);
	vec_free(&report.output.source_folders);
	vec_free(&report.files);
	vec_free(&report.bases);
	return status;
}

SUBCOMMAND(report, 8, "report", "a saved recording in any format; merge and compare", run);
