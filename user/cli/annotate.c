/* vmscope annotate: the hottest functions' source, with counts in the margin. */
#include <errno.h>
#include <string.h>

#include "cli/loop.h"
#include "cli/output_options.h"
#include "cli/target_options.h"
#include "output/outfile.h"
#include "output/saved/load.h"
#include "output/text/annotate.h"

#define MOST_FUNCTIONS 10
#define MOST_MATCHES 100

enum {
	KEY_FUNCTION = 0x100,
	KEY_OF,
	KEY_RATE,
};

struct job {
	struct capture_options capture;
	struct output_options output;
	VEC(char *) files;
	const char *function;
	bool is_live;
};

static const struct argp_option options[] = {
	{ "function", KEY_FUNCTION, "NAME", 0, "Show the functions whose name holds this", 0 },
	SOURCE_DIR_OPTION,
	{ "output", 'o', "FILE", 0, "Write the text here", 0 },
	{ 0 },
};

static const struct argp_option live_options[] = {
	{ "duration", 'd', "SECONDS", 0, "Stop after this long", 1 },
	{ "of", KEY_OF, "COMMAND", 0, "What to count: ops (default), stacks or exits", 1 },
	{ "rate", KEY_RATE, "HZ", 0, "Samples a second of CPU time (default 999)", 1 },
	{ 0 },
};

static error_t parse_live(int key, char *text, struct argp_state *state)
{
	struct job *job = state->input;
	int command;

	switch (key) {
	case KEY_OF:
		command = name_index(command_names, COMMAND_TRACE, text);
		if (command < 0 || command == COMMAND_CALLS)
			argp_error(state, "--of takes ops, stacks or exits, not '%s'", text);
		job->capture.request.command = command;
		return 0;
	case KEY_RATE:
		job->capture.request.rate = parse_integer(state, "--rate", text, 1, 100000);
		return 0;
	default:
		return parse_output_option(key, text, state, &job->output);
	}
}

static error_t parse(int key, char *text, struct argp_state *state)
{
	struct job *job = state->input;

	if (key == ARGP_KEY_INIT && job->is_live) {
		state->child_inputs[0] = job;
		state->child_inputs[1] = &job->capture;
	} else if (key == KEY_FUNCTION) {
		job->function = text;
	} else if (key == ARGP_KEY_ARG && !job->is_live) {
		vec_push(&job->files, text);
	} else if (key == ARGP_KEY_END && !job->is_live && !job->files.count) {
		argp_error(state, "name a recording, or give a target: -p PID, or -- COMMAND");
	} else {
		return parse_output_option(key, text, state, &job->output);
	}
	return 0;
}

/* Only a live target takes most options, so --help is of that form. */
static bool names_a_target(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (!strcmp(argv[i], "--") || !strncmp(argv[i], "-p", 2) ||
		    !strncmp(argv[i], "--pi", 4) || !strcmp(argv[i], "--help") ||
		    !strcmp(argv[i], "--usage") || !strcmp(argv[i], "-?"))
			return true;
	return false;
}

static int trace(struct job *job, struct loop *loop, struct recording *rec, struct symbols *symbols,
		 struct error *err)
{
	struct request *request = &job->capture.request;
	int code;

	request->by_function = request->command == COMMAND_OPS;
	request->grain = request->by_function ? GRAIN_INSTRUCTION : GRAIN_NONE;
	job->capture.sources = SOURCES_SHOWN;
	code = loop_start(loop, &job->capture, job->output.duration, symbols, err);
	if (code)
		return code;
	loop->shows_progress = true;
	while (loop_run_until(loop, UINT64_MAX))
		continue;
	session_stop(loop->session);
	session_collect(loop->session, rec);
	return session_check(loop->session, err);
}

static int load(const struct job *job, struct recording *rec, struct symbols *symbols,
		struct error *err)
{
	vec_each(file, &job->files)
		if (outfile_spare(job->output.path, *file, err))
			return -EINVAL;
	if (recordings_load(rec, symbols, job->files.items, job->files.count, err) < 0)
		return -EINVAL;
	if (!has_lines(rec))
		return fail_hint(
			err, -EINVAL,
			"record `stacks`, `exits`, or `ops` with --by line or --by instruction",
			"%s counts nothing by line", job->files.items[0]);
	return 0;
}

static int show(const struct job *job, struct recording *rec, FILE *out, struct error *err)
{
	struct render_options render = render_options_for(job->output.path);
	struct listings listings;
	int code = 0;

	sources_find(rec, &job->output.source_folders, job->is_live);
	listings = listings_make(rec, job->function, job->function ? MOST_MATCHES : MOST_FUNCTIONS);
	if (job->function && !listings.all.count && rows_count(&rec->rows))
		code = fail_hint(err, -ENOENT, "leave out --function to see the hottest",
				 "no function with counts of its own has '%s' in its name",
				 job->function);
	else
		write_listings(out, rec, &listings, &render);
	listings_free(&listings);
	return code;
}

static int annotate(struct job *job, struct loop *loop, struct recording *rec,
		    struct symbols *symbols, struct error *err)
{
	struct outfile *out = outfile_open(job->output.path, err);
	int code = !out		  ? -EINVAL
		   : job->is_live ? trace(job, loop, rec, symbols, err)
				  : load(job, rec, symbols, err);

	code = code ?: show(job, rec, outfile_stream(out), err);
	if (code) {
		outfile_discard(out);
		return code;
	}
	code = outfile_commit(out, err);
	return code == -EPIPE ? 0 : code;
}

static int run(int argc, char **argv)
{
	static const struct argp live_argp = { .options = live_options, .parser = parse_live };
	static const struct argp_child children[] = { { .argp = &live_argp },
						      { .argp = &target_argp },
						      { 0 } };
	struct job job = { .capture.request.rate = 999, .is_live = names_a_target(argc, argv) };
	const struct argp argp = {
		.options = options,
		.parser = parse,
		.args_doc = "FILE...\n-p PID\n--cgroup PATH\n-- COMMAND [ARG...]",
		.doc = "Shows the source of the hottest functions, each line with its counts and "
		       "its "
		       "instructions.\vExamples:\n"
		       "  vmscope annotate -p 4242 -d 5\n"
		       "  vmscope annotate -p 4242 -d 5 --of exits --function total\n"
		       "  vmscope annotate exits.json --source-dir ~/src/shop",
		.children = job.is_live ? children : NULL,
	};
	struct symbols symbols = { 0 };
	struct recording rec = { 0 };
	struct loop loop = { 0 };
	struct error err;
	int status;

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &job);
	status = annotate(&job, &loop, &rec, &symbols, &err) ? EXIT_FAILED : EXIT_OK;
	if (status)
		error_print(&err);
	if (job.is_live)
		status = loop_finish(&loop, status);
	recording_free(&rec);
	symbols_free(&symbols);
	vec_free(&job.files);
	vec_free(&job.output.source_folders);
	capture_options_free(&job.capture);
	return status;
}

SUBCOMMAND(annotate, 7, "annotate", "source lines and instructions, with their counts", run);
