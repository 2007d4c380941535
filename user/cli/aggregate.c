/* The commands that trace a target and report a table: ops, calls, exits and stacks. They differ
 * only in a few options. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/recent.h"
#include "cli/loop.h"
#include "cli/output_options.h"
#include "cli/target_options.h"
#include "model/filter.h"
#include "output/format.h"
#include "output/outfile.h"

enum {
	KEY_BY = 0x100,
	KEY_PAIRS,
	KEY_PATHS,
	KEY_REASON,
	KEY_RATE,
	KEY_NATIVE,
	KEY_LAST,
	KEY_WALL,
	KEY_BY_THREAD,
};

struct job {
	struct capture_options capture;
	struct recent_log log;
	struct output_options output;
	double interval;
	struct exit_filter filter;
	const struct format *format;
	struct outfile *out;
};

static const struct argp_option report_options[] = {
	{ "duration", 'd', "SECONDS", 0, "Stop after this long", 1 },
	{ NULL, 0, NULL, 0, "Report:", 2 },
	{ "interval", 'i', "SECONDS", 0, "Also report each interval, on stdout", 0 },
	{ "output", 'o', "FILE", 0, "Write the report here; the extension picks the format", 0 },
	{ "format", KEY_FORMAT, "FORMAT", 0, format_help, 0 },
	{ 0 },
};

#define RATE_OPTION                                                                       \
	{                                                                                 \
		"rate", KEY_RATE, "HZ", 0, "Samples a second of CPU time (default 99)", 3 \
	}

#define LAST_OPTION                                                                              \
	{                                                                                        \
		"last", KEY_LAST, "N", OPTION_ARG_OPTIONAL,                                      \
			"Keep the last N single events too (default 1024), for `report --id`", 3 \
	}

static const struct {
	struct argp_option options[6];
	const char *doc;
} commands[COMMAND_COUNT] = {
	[COMMAND_OPS] = { { { "by", KEY_BY, "PLACE", 0,
			      "Split each opcode by its function, line or instruction", 3 },
			    { "pairs", KEY_PAIRS, NULL, 0, "Count pairs of consecutive opcodes",
			      3 },
			    RATE_OPTION },
			  "Shows which opcodes run.\vExamples:\n"
			  "  vmscope ops -p 4242 -d 5\n"
			  "  vmscope ops -p 4242 -i 1 --by function\n"
			  "  vmscope ops --pairs --format counts -- lua bench.lua" },
	[COMMAND_CALLS] = { { { "paths", KEY_PATHS, NULL, 0,
				"Record call paths too, as the flame graph formats do by "
				"themselves",
				3 } },
			    "Shows calls, total time and self time by function.\vExamples:\n"
			    "  vmscope calls -p 4242 -d 5\n"
			    "  vmscope calls -p 4242 --exact -o calls.json\n"
			    "  vmscope calls -o calls.svg -- lua bench.lua" },
	[COMMAND_EXITS] = { { { "reason", KEY_REASON, "NAME", 0,
				"Show only exits with this reason or opcode", 3 },
			      LAST_OPTION },
			    "Shows where and why JIT code falls back to the "
			    "interpreter.\vExamples:\n"
			    "  vmscope exits -p 4242 -d 10\n"
			    "  vmscope exits -p 4242 -i 1 --reason opt_plus\n"
			    "  vmscope exits --format stackprof -o exits.dump -- ruby --yjit "
			    "app.rb" },
	[COMMAND_STACKS] = { { RATE_OPTION,
			       { "wall", KEY_WALL, NULL, 0,
				 "Sample the threads that wait too, and say what for", 3 },
			       { "threads", KEY_BY_THREAD, NULL, 0, "Keep each thread's rows apart",
				 3 },
			       { "native", KEY_NATIVE, NULL, 0,
				 "The machine's frames too, among the guest's", 3 },
			       LAST_OPTION },
			     "Samples the guest's stacks.\vExamples:\n"
			     "  vmscope stacks -p 4242 -d 10\n"
			     "  vmscope stacks -p 4242 -d 30 --rate 999 -o profile.svg\n"
			     "  vmscope stacks -p 4242 -d 10 --wall --threads\n"
			     "  vmscope stacks --cgroup system.slice/web.service -d 10\n"
			     "  vmscope stacks --native -- python3 job.py" },
};

static error_t parse(int key, char *text, struct argp_state *state)
{
	struct job *job = state->input;
	struct request *request = &job->capture.request;

	switch (key) {
	case 'i':
		job->interval = parse_real(state, "-i", text, 0.01, 1e9);
		break;
	case KEY_BY:
		if (name_index(grain_names, GRAIN_COUNT, text) < 0)
			argp_error(state, "--by takes function, line or instruction, not '%s'",
				   text);
		request->grain = name_index(grain_names, GRAIN_COUNT, text);
		request->by_function = true;
		break;
	case KEY_PAIRS:
		request->pairs = true;
		break;
	case KEY_PATHS:
		request->paths = true;
		break;
	case KEY_REASON:
		job->filter.wanted = text;
		break;
	case KEY_RATE:
		request->rate = parse_integer(state, "--rate", text, 1, 100000);
		break;
	case KEY_LAST:
		job->log = (struct recent_log){ parse_last(state, text), .started_ns = clock_ns() };
		job->capture.log = &job->log;
		break;
	case KEY_WALL:
		request->wall = true;
		break;
	case KEY_BY_THREAD:
		request->threads = true;
		break;
	case KEY_NATIVE:
		request->native = true;
		break;
	default:
		return parse_output_option(key, text, state, &job->output);
	}
	return 0;
}

static error_t parse_root(int key, char *text, struct argp_state *state)
{
	struct job *job = state->input;

	if (key == ARGP_KEY_END && job->capture.request.grain && job->capture.request.pairs)
		argp_error(state, "--pairs goes with --by function only");
	if (key != ARGP_KEY_INIT)
		return parse(key, text, state);
	state->child_inputs[0] = job;
	state->child_inputs[1] = &job->capture;
	return 0;
}

static int choose_format(struct job *job, struct error *err)
{
	struct request *request = &job->capture.request;

	job->format =
		format_choose(job->output.format_name, job->output.path, request->command, err);
	if (!job->format)
		return -EINVAL;
	if (!job->output.path && job->interval > 0 && !job->format->series)
		return fail_hint(err, -EINVAL, "add -o FILE; the intervals then show as text",
				 "-i cannot write several %s reports to stdout", job->format->name);
	if (job->format->binary && outfile_is_terminal(job->output.path))
		return fail_hint(err, -EINVAL, "add -o FILE", "%s is not for a terminal",
				 job->format->name);
	request->paths |= request->command == COMMAND_CALLS && job->format->paths;
	if (job->format == &format_html)
		job->capture.sources = SOURCES_SHOWN;
	else if (job->format == &format_json && (job->output.path || job->interval <= 0))
		job->capture.sources = SOURCES_SUMMED;
	return 0;
}

static const struct format *interval_format(const struct job *job)
{
	return !job->format->series || (job->output.path && !job->output.format_name) ? &format_text
										      : job->format;
}

/* False once nobody reads stdout any more. */
static bool write_interval(struct job *job, const struct recording *rec,
			   const struct recording *earlier)
{
	struct render_options options = render_options_for(NULL);

	options.interval = true;
	options.earlier = earlier;
	interval_format(job)->write(stdout, rec, &options);
	return !fflush(stdout);
}

/* Adds what is new to the totals, one for each unit. False once nobody reads stdout any more. */
static bool take_interval(struct job *job, struct session *session, recording_list *totals)
{
	recording_list parts = session_collect_parts(session);
	bool is_read = true;

	for (size_t i = 0; i < parts.count; i++) {
		struct recording *rec = &parts.items[i];

		if (i == totals->count) {
			vec_push(totals, (struct recording){ 0 });
			recording_init(&totals->items[i], rec->symbols, rec->command);
		}
		exit_filter_apply(&job->filter, rec);
		if (job->interval > 0 && rec->seconds > 0)
			is_read &= write_interval(job, rec, &totals->items[i]);
		session_accumulate(&totals->items[i], rec);
		recent_merge(&totals->items[i], rec, job->log.most);
	}
	recordings_free(&parts);
	return is_read;
}

/* With -i, stdout gets the intervals, which add up to the whole; a file gets the whole. Text ends
 * with the whole as well, since a person cannot add them up. */
static int write_total(struct job *job, const struct recording *total, const char *path,
		       struct error *err)
{
	struct render_options options = render_options_for(path);
	bool text = job->format == &format_text;
	struct outfile *out = job->out ?: outfile_open(path, err);
	int code;

	if (!out)
		return -EIO;
	job->out = NULL;
	if (job->interval <= 0 || path || text)
		job->format->write(outfile_stream(out), total, &options);
	if (!job->format->summary)
		format_log_caveats(total);
	code = outfile_commit(out, err);
	return code == -EPIPE ? 0 : code;
}

/* Where the report of a second unit goes: "ops.samples.json" beside "ops.json". To be freed. NULL
 * if the first one's place is no file. */
static char *path_beside(const char *path, enum unit unit)
{
	const char *name = path ? basename(path) : NULL;
	struct stat status;
	int stem;

	if (!name || !strcmp(path, "-") || (!stat(path, &status) && !S_ISREG(status.st_mode)))
		return NULL;
	stem = (int)(strchrnul(name + (*name == '.'), '.') - path);
	return xasprintf("%.*s.%s%s", stem, path, unit_names[unit], path + stem);
}

static int write_totals(struct job *job, recording_list *totals, struct error *err)
{
	struct recording *first = totals->items, *second = totals->count > 1 ? first + 1 : NULL;
	char *beside = second ? path_beside(job->output.path, second->unit) : NULL;
	bool has_place = beside || job->format->series;
	int code;

	exit_filter_explain(&job->filter, first);
	if (second)
		recording_warn(first,
			       "other VMs gave %s, which do not add up with %s; their report %s%s",
			       unit_names[second->unit], unit_names[first->unit],
			       beside	   ? "is "
			       : has_place ? "follows"
					   : "needs -o FILE",
			       beside ?: "");
	code = write_total(job, first, job->output.path, err);
	if (!code && second && has_place)
		code = write_total(job, second, beside ?: job->output.path, err);
	free(beside);
	return code;
}

static int trace_and_report(struct job *job, struct loop *loop, recording_list *totals,
			    struct error *err)
{
	uint64_t step = (uint64_t)(job->interval * NS_PER_SECOND), next = clock_ns();
	bool going = true;

	loop->shows_progress = true;
	while (going) {
		next = step ? next + step : UINT64_MAX;
		going = loop_run_until(loop, next);
		if (!going)
			session_stop(loop->session);
		if (!take_interval(job, loop->session, totals) && !job->output.path)
			loop->interrupted = true;
	}
	return session_check(loop->session, err) ?: write_totals(job, totals, err);
}

static int run(enum command command, int argc, char **argv)
{
	const struct argp report_argp = { .options = report_options, .parser = parse };
	const struct argp_child children[] = { { .argp = &report_argp },
					       { .argp = &target_argp },
					       { 0 } };
	const struct argp argp = { commands[command].options,
				   parse_root,
				   "-p PID\n--cgroup PATH\n-- COMMAND [ARG...]",
				   commands[command].doc,
				   children,
				   NULL,
				   NULL };
	struct job job = { .capture.request.command = command };
	struct loop loop = { 0 };
	struct symbols symbols = { 0 };
	recording_list totals = { 0 };
	struct error err;
	int status = EXIT_OK;

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &job);
	if (job.capture.cgroup || job.capture.pids.count > 1)
		job.capture.parting = PARTS_BY_UNIT;
	if (choose_format(&job, &err) ||
	    outfile_spare(job.output.path, job.capture.request.jit_file, &err))
		status = EXIT_USAGE;
	else if (!(job.out = outfile_open(job.output.path, &err)) ||
		 loop_start(&loop, &job.capture, job.output.duration, &symbols, &err) ||
		 trace_and_report(&job, &loop, &totals, &err))
		status = EXIT_FAILED;
	if (status)
		error_print(&err);
	outfile_discard(job.out);
	status = loop_finish(&loop, status);
	recordings_free(&totals);
	exit_filter_free(&job.filter);
	symbols_free(&symbols);
	capture_options_free(&job.capture);
	return status;
}

#define AGGREGATE(name, command, summary)            \
	static int run_##name(int argc, char **argv) \
	{                                            \
		return run(command, argc, argv);     \
	}                                            \
	SUBCOMMAND(name, 1 + (command), #name, summary, run_##name)

AGGREGATE(ops, COMMAND_OPS, "the opcode histogram");
AGGREGATE(calls, COMMAND_CALLS, "calls, total and self time by function");
AGGREGATE(exits, COMMAND_EXITS, "JIT side exits by reason, opcode and stack");
AGGREGATE(stacks, COMMAND_STACKS, "sampled guest stacks");
