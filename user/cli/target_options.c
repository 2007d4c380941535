#include "cli/target_options.h"

#include <limits.h>

#include "elf/debug.h"
#include "proc/cgroup.h"
#include "vm/usdt/map.h"

#define LEAST_MEMORY (16 << 20)

enum {
	KEY_EXACT = 0x200,
	KEY_OVERHEAD,
	KEY_SOURCE,
	KEY_PROBE,
	KEY_DEBUG_DIR,
	KEY_DEPTH,
	KEY_CHILDREN,
	KEY_WAIT,
	KEY_JITDUMP,
	KEY_THREADS,
	KEY_FUNCTIONS,
	KEY_MAP_SIZE,
	KEY_MEMORY,
};

static const struct argp_option options[] = {
	{ NULL, 0, NULL, 0, "Target:", 1 },
	{ "pid", 'p', "PID,...", 0, "Attach to these running processes", 0 },
	{ "cgroup", KEY_CGROUP, "PATH", 0,
	  "Follow every VM in this cgroup and below, present and future", 0 },
	{ "children", KEY_CHILDREN, NULL, 0, "Follow its child processes too, present and future",
	  0 },
	{ "wait", KEY_WAIT, NULL, 0, "If it has not loaded a VM yet, wait until it does", 0 },
	{ NULL, 0, NULL, 0, "Cost and names:", 4 },
	{ "max-overhead", KEY_OVERHEAD, "PERCENT", 0,
	  "The most time that the target may spend in probes (default 5; no limit for a COMMAND)",
	  0 },
	{ "jitdump", KEY_JITDUMP, "FILE", 0, "Name JIT code from this jitdump or perf map", 0 },
	{ 0 },
};

static const struct argp_option limit_options[] = {
	{ NULL, 0, NULL, 0, "Limits (what is past one is counted and shown):", 5 },
	{ "depth", KEY_DEPTH, "N", 0, "Frames in a stack (default 256; for calls 1024; most 4096)",
	  0 },
	{ "max-threads", KEY_THREADS, "N", 0,
	  "Threads at once (default: 256, plus twice those at attach)", 0 },
	{ "max-functions", KEY_FUNCTIONS, "N", 0, "Distinct functions in calls (default 131072)",
	  0 },
	{ "map-size", KEY_MAP_SIZE, "N", 0,
	  "Entries in the kernel's map of counts (default 65536; fewer under a budget or sampling)",
	  0 },
	{ "max-memory", KEY_MEMORY, "SIZE", 0,
	  "vmscope's own, such as 512M: near it, further processes are left out", 0 },
	{ 0 },
};

static const struct argp_option source_options[] = {
	{ "exact", KEY_EXACT, NULL, 0, "Count every event, at any cost", 0 },
	{ "source", KEY_SOURCE, "SOURCE", 0, "sdk, sample, uprobe or usdt (default: the best)", 0 },
	{ "probe", KEY_PROBE, "ROLE=PROVIDER:NAME,...", 0,
	  "Give one of the VM's own USDT probes a role (docs/usdt.md)", 0 },
	{ "debug-dir", KEY_DEBUG_DIR, "DIR", 0,
	  "Also look here for a stripped VM's debug file; may be given many times", 0 },
	{ 0 },
};

static error_t parse_source(int key, char *text, struct argp_state *state)
{
	struct request *request = state->input;
	struct error err;

	switch (key) {
	case ARGP_KEY_INIT:
		request->source = -1;
		break;
	case KEY_EXACT:
		request->exact = true;
		break;
	case KEY_SOURCE:
		request->source = name_index(source_names, SOURCE_COUNT, text);
		if (request->source < 0)
			argp_error(state, "--source takes sdk, sample, uprobe or usdt, not '%s'",
				   text);
		break;
	case KEY_PROBE:
		vec_push(&request->probes, text);
		break;
	case KEY_DEBUG_DIR:
		if (debug_add_directory(text, &err))
			argp_error(state, "%s", err.message);
		break;
	case ARGP_KEY_END:
		if (usdt_map_check(request->probes.items, request->probes.count, &err))
			argp_error(state, "%s\nhint: %s", err.message, err.hint);
		if (request->probes.count && request->source >= 0 && request->source != SOURCE_USDT)
			argp_error(state,
				   "--probe is for the usdt source: leave out it or --source");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

const struct argp source_argp = { .options = source_options, .parser = parse_source };

static error_t parse_limit(int key, char *text, struct argp_state *state)
{
	struct capture_options *capture = state->input;

	switch (key) {
	case KEY_DEPTH:
		capture->request.depth = parse_integer(state, "--depth", text, 1, MAX_DEPTH);
		break;
	case KEY_THREADS:
		capture->max_threads = parse_integer(state, "--max-threads", text, 1, MOST_THREADS);
		break;
	case KEY_FUNCTIONS:
		capture->max_functions =
			parse_integer(state, "--max-functions", text, 1, SHADOW_FUNCTION);
		break;
	case KEY_MAP_SIZE:
		capture->map_entries =
			parse_integer(state, "--map-size", text, 8, MOST_MAP_ENTRIES);
		break;
	case KEY_MEMORY:
		capture->max_memory = parse_size(state, "--max-memory", text, LEAST_MEMORY);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

const struct argp limits_argp = { .options = limit_options, .parser = parse_limit };

double parse_overhead(struct argp_state *state, char *text)
{
	text[strcspn(text, "%")] = '\0';
	return parse_real(state, "--max-overhead", text, 0.01, 100) / 100;
}

void settle_overhead(struct argp_state *state, struct capture_options *capture, bool attaching)
{
	if (capture->request.exact && capture->overhead > 0)
		argp_error(state, "--exact has no overhead limit: leave out it or --max-overhead");
	if (attaching && !capture->request.exact && capture->overhead <= 0)
		capture->overhead = DEFAULT_OVERHEAD;
}

/* pgrep and pidof part them by line ends and spaces. */
static void add_pids(struct argp_state *state, char *text, pid_list *pids)
{
	const char *word = strtok_r(text, ", \t\r\n", &text);

	do {
		pid_t pid = (pid_t)parse_integer(state, "-p", word ?: "", 1, INT_MAX);
		bool is_new = true;

		vec_each(known, pids)
			is_new &= *known != pid;
		if (is_new)
			vec_push(pids, pid);
	} while ((word = strtok_r(NULL, ", \t\r\n", &text)));
}

char *parse_cgroup(const char *text, bool may_come)
{
	struct error err;
	char *folder = cgroup_find(text, may_come, &err);

	if (folder)
		return folder;
	error_print(&err);
	exit(EXIT_FAILED);
}

error_t parse_processes(int key, char *text, struct argp_state *state,
			struct capture_options *capture)
{
	if (key == 'p') {
		add_pids(state, text, &capture->pids);
	} else if (key == KEY_CGROUP) {
		if (capture->cgroup)
			argp_error(state,
				   "give one --cgroup: the cgroups below it are followed too");
		capture->cgroup = parse_cgroup(text, false);
		capture->request.children = true;
	} else {
		return ARGP_ERR_UNKNOWN;
	}
	if (capture->cgroup && capture->pids.count)
		argp_error(state, "give -p PID or --cgroup PATH, not both");
	return 0;
}

void capture_options_free(struct capture_options *capture)
{
	vec_free(&capture->request.probes);
	vec_free(&capture->pids);
	free((void *)capture->cgroup);
}

static void finish(struct capture_options *capture, struct argp_state *state)
{
	if (names_processes(capture) == (capture->argv != NULL))
		argp_error(state,
			   capture->argv ? "give %s or -- COMMAND, not both"
					 : "give a target: %s, --cgroup PATH, or -- COMMAND",
			   capture->cgroup ? "--cgroup PATH" : "-p PID");
	if (capture->request.exact && capture->request.command == COMMAND_OPS &&
	    capture->request.source == SOURCE_SAMPLE)
		argp_error(state, "samples are never exact: leave out --exact or --source sample");
	settle_overhead(state, capture, !capture->argv);
}

static error_t parse(int key, char *text, struct argp_state *state)
{
	struct capture_options *capture = state->input;
	struct request *request = &capture->request;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = request;
		state->child_inputs[1] = capture;
		break;
	case KEY_CHILDREN:
		capture->request.children = true;
		break;
	case KEY_WAIT:
		capture->wait = true;
		break;
	case KEY_OVERHEAD:
		capture->overhead = parse_overhead(state, text);
		break;
	case KEY_JITDUMP:
		request->jit_file = text;
		break;
	case ARGP_KEY_ARGS:
		capture->argv = state->argv + state->next;
		state->next = state->argc;
		break;
	case ARGP_KEY_END:
		finish(capture, state);
		break;
	default:
		return parse_processes(key, text, state, capture);
	}
	return 0;
}

static const struct argp_child children[] = { { &source_argp, 0, "Choice of source:", 3 },
					      { .argp = &limits_argp },
					      { 0 } };

const struct argp target_argp = { .options = options, .parser = parse, .children = children };
