/* `vmscope -p PID`: samples a target and counts its exits at once, under one budget. */
#include "output/overview.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "cli/loop.h"
#include "cli/target_options.h"
#include "output/outfile.h"

#define DEFAULT_SECONDS 10

enum {
	KEY_CHILDREN = 0x100,
	KEY_OVERHEAD,
};

struct job {
	struct capture_options profile, exits;
	struct symbols symbols;
	struct loop loop; /* with the profile's session */
	struct session *exit_session;
	enum fit exits_fit;
	struct error no_exits;
};

static const struct argp_option options[] = {
	{ "pid", 'p', "PID,...", 0, "Look at these running processes", 1 },
	{ "cgroup", KEY_CGROUP, "PATH", 0, "Look at every VM in this cgroup and below", 1 },
	{ "children", KEY_CHILDREN, NULL, 0, "Look at its child processes too", 1 },
	{ "duration", 'd', "SECONDS", 0, "Look for this long (default 10)", 1 },
	{ "max-overhead", KEY_OVERHEAD, "PERCENT", 0,
	  "The most time that the target may spend in probes (default 5)", 1 },
	{ 0 },
};

static error_t parse(int key, char *text, struct argp_state *state)
{
	struct job *job = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &job->profile;
		break;
	case 'd':
		job->loop.duration = parse_real(state, "-d", text, 0.001, 1e9);
		break;
	case KEY_CHILDREN:
		job->profile.request.children = true;
		break;
	case KEY_OVERHEAD:
		job->profile.overhead = parse_overhead(state, text);
		break;
	case ARGP_KEY_ARG:
		argp_error(state,
			   "'%s' is out of place: a command comes first, as in `vmscope "
			   "stacks -p PID` or `vmscope stacks -- PROGRAM`",
			   text);
		break;
	case ARGP_KEY_END:
		if (!names_processes(&job->profile))
			argp_error(state, "give a target: -p PID or --cgroup PATH");
		settle_overhead(state, &job->profile, true);
		break;
	default:
		return parse_processes(key, text, state, &job->profile);
	}
	return 0;
}

static struct session *open_session(struct job *job, struct error *err)
{
	return session_open(&job->profile, &job->symbols, job->loop.events.base, err);
}

/* Half of the budget goes to exits, where there are any to count. */
static void open_exits(struct job *job)
{
	job->exits = job->profile;
	job->exits.request.command = COMMAND_EXITS;
	job->exits.overhead /= 2;
	job->exit_session = session_try(&job->exits, &job->symbols, job->loop.events.base,
					&job->exits_fit, &job->no_exits);
	if (job->exit_session)
		job->profile.overhead /= 2;
}

/* The most that the VM offers: stacks of all threads, stacks of those that run, or calls. If it
 * offers none, the reason is that for plain stacks. */
static int open_profile(struct job *job, struct error *err)
{
	struct request *request = &job->profile.request;
	struct session **session = &job->loop.session;
	struct error ignored;

	request->command = COMMAND_STACKS;
	request->wall = request->threads = request->bare_waits = request->keeps_empty_stacks = true;
	if ((*session = open_session(job, &ignored)))
		return 0;
	request->wall = false;
	if ((*session = open_session(job, err)))
		return 0;
	*request = job->exits.request;
	request->command = COMMAND_CALLS;
	*session = open_session(job, &ignored);
	return *session ? 0 : -ENOTSUP;
}

/* Of the one process; 0 for any other target. */
static uint64_t cpu_ns(const struct job *job)
{
	const struct instance *instance = session_instance(job->loop.session);

	return instance && !traces_many(&job->profile) ? process_cpu_ns(instance->proc) : 0;
}

static unsigned untraced_children(const struct job *job)
{
	const struct instance *instance = session_instance(job->loop.session);
	pid_list children = { 0 };
	unsigned count = 0;

	if (instance && !job->profile.request.children)
		process_children(instance->proc, &children);
	vec_each(child, &children)
		count += !process_is_tracer(*child);
	vec_free(&children);
	return count;
}

static char *say_target_flags(const struct capture_options *capture)
{
	char *text = NULL;
	size_t size;
	FILE *out = xmemstream(&text, &size);

	if (capture->cgroup) {
		fputs("--cgroup '", out);
		for (const char *at = capture->cgroup; *at; at++)
			fprintf(out, *at == '\'' ? "'\\%c'" : "%c", *at);
		fputc('\'', out);
	}
	vec_each(pid, &capture->pids)
		fprintf(out, "%s%d", pid == capture->pids.items ? "-p " : ",", *pid);
	if (capture->request.children && !capture->cgroup)
		fputs(" --children", out);
	xmemstream_close(out);
	return text;
}

static int write_overview(const struct overview *overview, struct error *err)
{
	struct render_options render = render_options_for(NULL);
	struct outfile *out = outfile_open(NULL, err);
	int code;

	if (!out)
		return -EIO;
	overview_write(outfile_stream(out), overview, &render);
	code = outfile_commit(out, err);
	return code == -EPIPE ? 0 : code;
}

static int report(struct job *job, struct overview overview, struct error *err)
{
	char *flags = say_target_flags(&job->profile);
	struct recording profile, exits = { 0 };
	int code;

	session_collect(job->loop.session, &profile);
	if (job->exit_session && !session_check(job->exit_session, &job->no_exits)) {
		session_collect(job->exit_session, &exits);
		overview.exits = &exits;
	} else if (job->exits_fit == FIT_REFUSED) {
		overview.no_exits = job->no_exits.message;
	}
	overview.profile = &profile;
	overview.target_flags = flags;
	overview.reads_waits = job->profile.request.wall;
	code = write_overview(&overview, err);
	recording_free(&profile);
	recording_free(&exits);
	free(flags);
	return code;
}

static int look(struct job *job, struct error *err)
{
	struct overview overview = { .cpus = -1 };
	struct loop *loop = &job->loop;
	uint64_t began, before, after;

	if (events_open(&loop->events, NULL, err))
		return -EIO;
	open_exits(job);
	if (open_profile(job, err) || loop_begin(loop, err))
		return -ENOTSUP;
	began = clock_ns();
	before = cpu_ns(job);
	loop_run_until(loop, UINT64_MAX);
	after = cpu_ns(job);
	if (before && after >= before)
		overview.cpus = (double)(after - before) / (double)(clock_ns() - began);
	overview.untraced_children = untraced_children(job);
	session_stop(loop->session);
	if (job->exit_session)
		session_stop(job->exit_session);
	return session_check(loop->session, err) ?: report(job, overview, err);
}

static int run(int argc, char **argv)
{
	const struct argp_child children[] = { { .argp = &limits_argp }, { 0 } };
	const struct argp argp = {
		options, parse, "-p PID\n--cgroup PATH",
		"Looks for ten seconds, and says on one screen why a VM is slow and what to run "
		"next. The word `overview` may be left out.\vExamples:\n"
		"  vmscope -p 4242\n"
		"  vmscope -p 4242 --children -d 30",
		.children = children
	};
	struct job job = { .profile.request.source = -1,
			   .loop = { .duration = DEFAULT_SECONDS, .shows_progress = true } };
	struct error err;
	int status = EXIT_OK;

	job.loop.options = &job.profile;
	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &job);
	if (look(&job, &err)) {
		error_print(&err);
		status = EXIT_FAILED;
	}
	session_close(job.exit_session);
	status = loop_finish(&job.loop, status);
	symbols_free(&job.symbols);
	capture_options_free(&job.profile);
	return status;
}

SUBCOMMAND(overview, 0, "overview", "why it is slow, on one screen; the default", run);
