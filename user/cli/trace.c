/* `vmscope trace`: the flow of execution, as it happens or from a flight recorder. */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/loop.h"
#include "cli/output_options.h"
#include "cli/target_options.h"
#include "model/recorder.h"
#include "output/format.h"
#include "output/outfile.h"
#include "output/trace_writer.h"
#include "output/words.h"

#define FLUSH_NS (50 * NS_PER_MS)
#define DEFAULT_BEFORE_EXIT 32
#define COMMAND_GRACE_MS 1000

enum {
	KEY_OPS = 0x100,
	KEY_FUNCTION,
	KEY_TID,
	KEY_LAST,
	KEY_ON_EXIT,
};

struct job {
	struct capture_options capture;
	struct timeline timeline;
	struct recorder recorder;
	struct output_options output;
	size_t last;
	struct outfile *out;
	struct trace_writer *writer;
	bool reader_left;
};

static const struct argp_option options[] = {
	{ "duration", 'd', "SECONDS", 0, "Stop after this long", 1 },
	{ NULL, 0, NULL, 0, "Trace:", 2 },
	{ "output", 'o', "FILE", 0, "Write the trace here; the extension picks the format", 0 },
	{ "format", KEY_FORMAT, "FORMAT", 0, "text, json (one object a line) or perfetto", 0 },
	{ "ops", KEY_OPS, NULL, 0, "Show each opcode too, with its operands", 0 },
	{ "function", KEY_FUNCTION, "NAME", 0, "Show only its calls, and all beneath them", 0 },
	{ "tid", KEY_TID, "TID", 0, "Show only this thread", 0 },
	{ "last", KEY_LAST, "N", OPTION_ARG_OPTIONAL,
	  "Keep the last N events of each thread (default 1024), and show them at the end", 0 },
	{ "on-exit", KEY_ON_EXIT, NULL, 0,
	  "Show the last events (default 32) before each side exit, ten times a second at most",
	  0 },
	{ 0 },
};

static error_t parse(int key, char *text, struct argp_state *state)
{
	struct job *job = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &job->capture;
		break;
	case KEY_OPS:
		job->capture.request.trace_ops = true;
		break;
	case KEY_FUNCTION:
		job->timeline.function = text;
		break;
	case KEY_TID:
		job->timeline.tid = (int)parse_integer(state, "--tid", text, 1, INT_MAX);
		break;
	case KEY_LAST:
		job->last = parse_last(state, text);
		break;
	case KEY_ON_EXIT:
		job->capture.request.trace_exits = true;
		break;
	default:
		return parse_output_option(key, text, state, &job->output);
	}
	return 0;
}

/* Here --depth only filters. BPF follows the stack one frame further than can be shown. */
static void settle_options(struct job *job)
{
	struct request *request = &job->capture.request;
	unsigned shown = request->depth > DEFAULT_CALL_DEPTH ? request->depth : DEFAULT_CALL_DEPTH;

	job->timeline.depth = request->depth;
	request->depth = shown < MAX_DEPTH ? shown + 1 : MAX_DEPTH;
	request->eager = job->last && (request->trace_ops || request->exact);
	if (request->trace_exits && !job->last)
		job->last = DEFAULT_BEFORE_EXIT;
	job->capture.timeline = &job->timeline;
}

static void log_summary(const struct recording *rec, uint64_t events)
{
	format_log_caveats(rec);
	log_line("%s events written, %s lost", say_count(events).text,
		 say_count(recording_lost(rec)).text);
}

static void explain_silence(const struct job *job, struct recording *rec)
{
	const struct timeline *wanted = &job->timeline;

	if (trace_writer_has_steps(job->writer))
		return;
	if (wanted->function)
		recording_warn(rec,
			       "no call of '%s' was seen, so --function hides everything; it takes "
			       "a whole name, as `vmscope calls` shows it",
			       wanted->function);
	if (wanted->tid)
		recording_warn(rec, "nothing is shown of thread %d, and --tid hides all others",
			       wanted->tid);
	if (job->recorder.on_exit)
		recording_warn(rec, "no side exit was seen, so --on-exit shows nothing");
}

static void let_pass(int signal_number __attribute__((unused)))
{
}

/* With the probes gone, a second Ctrl-C may end the wait for a stalled reader. If the target ended
 * by itself, the first may be just arriving, and must not cost the trace. */
static void allow_interrupt(const struct loop *loop)
{
	const struct sigaction once = { .sa_handler = let_pass,
					.sa_flags = SA_RESETHAND | SA_RESTART };

	if (!loop->interrupted) {
		sigaction(SIGINT, &once, NULL);
		sigaction(SIGTERM, &once, NULL);
	}
	events_return_signals(&loop->events);
}

static int follow(struct job *job, struct loop *loop, struct error *err)
{
	struct recording rec;
	uint64_t events;
	int code;

	while (loop_run_until(loop, clock_ns() + FLUSH_NS) && trace_writer_flush(job->writer) &&
	       !outfile_reader_left(job->output.path))
		continue;
	session_stop(loop->session);
	code = session_check(loop->session, err);
	if (code)
		return code;
	session_collect(loop->session, &rec);
	allow_interrupt(loop);
	trace_writer_be_patient(job->writer);
	if (!job->recorder.on_exit || rec.target.exit_code > 128)
		recorder_play(&job->recorder);
	recorder_account(&job->recorder, &rec);
	explain_silence(job, &rec);
	events = trace_writer_close(job->writer, &rec);
	job->writer = NULL;
	code = outfile_commit(job->out, err);
	job->out = NULL;
	job->reader_left = code == -EPIPE || outfile_reader_left(job->output.path);
	if (!code && !job->reader_left)
		log_summary(&rec, events);
	recording_free(&rec);
	return job->reader_left ? 0 : code;
}

/* For the steps that are still to come when there is no writer for them. */
static void discard_step(struct step_sink *sink, const struct step *step,
			 const struct step_value *values)
{
	(void)sink, (void)step, (void)values;
}

static int trace(struct job *job, const struct trace_format *format, struct loop *loop,
		 struct symbols *symbols, struct error *err)
{
	static struct step_sink nowhere = { discard_step };
	int code;

	job->timeline.sink = &nowhere;
	job->out = outfile_open(job->output.path, err);
	if (!job->out)
		return -EIO;
	job->timeline.started_ns = clock_ns();
	/* Steps come only once the loop runs, and a command is best forked with no other thread. */
	code = loop_start(loop, &job->capture, job->output.duration, symbols, err);
	job->writer = code ? NULL : trace_writer_open(outfile_stream(job->out), format, err);
	if (!job->writer)
		return code ?: -EAGAIN;
	recorder_init(&job->recorder, trace_writer_sink(job->writer), job->last,
		      job->capture.request.trace_exits);
	job->timeline.sink = job->last ? &job->recorder.sink : trace_writer_sink(job->writer);
	return follow(job, loop, err);
}

/* `| head` must end us, and a launched command is not ours to end. */
static bool command_runs_on(void)
{
	for (int waited = 0; waited < COMMAND_GRACE_MS; waited += 10) {
		siginfo_t child = { 0 };

		if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) || child.si_pid)
			return false;
		usleep(10 * 1000);
	}
	return true;
}

static int run(int argc, char **argv)
{
	const struct argp_child children[] = { { .argp = &target_argp }, { 0 } };
	const struct argp argp = {
		.options = options,
		.parser = parse,
		.args_doc = "-p PID\n--cgroup PATH\n-- COMMAND [ARG...]",
		.doc = "Shows frames and builtins as they are entered and left. With --depth N, "
		       "only the outer N frames.\vExamples:\n"
		       "  vmscope trace --ops --function fib -- lua fib.lua\n"
		       "  vmscope trace -p 4242 --exact -d 1 -o run.perfetto\n"
		       "  vmscope trace --ops --last 50 -- lua crash.lua",
		.children = children
	};
	struct job job = { .capture.request.command = COMMAND_TRACE };
	const struct trace_format *format;
	struct loop loop = { 0 };
	struct symbols symbols = { 0 };
	struct error err;
	int status = EXIT_OK;

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &job);
	settle_options(&job);
	format = trace_format_choose(job.output.format_name, job.output.path, &err);
	if (!format || outfile_spare(job.output.path, job.capture.request.jit_file, &err))
		status = EXIT_USAGE;
	else if (trace(&job, format, &loop, &symbols, &err))
		status = EXIT_FAILED;
	if (status)
		error_print(&err);
	if (loop.session)
		session_stop(loop.session);
	if (job.writer)
		trace_writer_close(job.writer, NULL);
	outfile_discard(job.out);
	if (job.reader_left && command_runs_on()) {
		session_close(loop.session);
		loop.session = NULL;
	}
	status = loop_finish(&loop, status);
	recorder_free(&job.recorder);
	symbols_free(&symbols);
	capture_options_free(&job.capture);
	return status;
}

SUBCOMMAND(trace, 1 + COMMAND_TRACE, "trace", "the flow of execution, and a flight recorder", run);
