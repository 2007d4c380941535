/* The options of `vmscope serve`. */
#include <arpa/inet.h>
#include <event2/util.h>
#include <limits.h>
#include <string.h>

#include "cli/target_options.h"
#include "serve/serve.h"

#define DEFAULT_LISTEN "127.0.0.1:9477"
#define DEFAULT_SERIES 250
#define DEFAULT_LINGER 60

enum {
	KEY_LISTEN = 0x100,
	KEY_METRICS,
	KEY_SERIES,
	KEY_LINGER,
	KEY_OVERHEAD,
	KEY_CHILDREN,
};

static const struct argp_option options[] = {
	{ NULL, 0, NULL, 0, "Targets:", 1 },
	{ "pid", 'p', "PID", 0, "Attach to this running process; may be given many times", 0 },
	{ "children", KEY_CHILDREN, NULL, 0, "Add each one's child processes to its counts", 0 },
	{ "max-overhead", KEY_OVERHEAD, "PERCENT", 0,
	  "The most time that a process may spend in probes, all metrics together (default 5)", 0 },
	{ NULL, 0, NULL, 0, "Service:", 2 },
	{ "listen", KEY_LISTEN, "ADDRESS:PORT", 0,
	  "Where to listen (default " DEFAULT_LISTEN "); port 0 takes a free one", 0 },
	{ "metrics", KEY_METRICS, "LIST", 0, "Some of ops,calls,exits (default: all on offer)", 0 },
	{ "max-series", KEY_SERIES, "N", 0,
	  "Named series for a metric and process; the rest go under 'other' (default 250)", 0 },
	{ "linger", KEY_LINGER, "SECONDS", 0,
	  "Serve this long after the last process has ended (default 60)", 0 },
	{ 0 },
};

/* libevent's own parser refuses port 0. */
static void parse_listen(struct argp_state *state, const char *text, struct sockaddr_storage *to)
{
	const char *colon = strrchr(text, ':');
	char host[INET6_ADDRSTRLEN + 2];
	int size = sizeof(*to);
	in_port_t port;

	snprintf(host, sizeof(host), "%.*s", colon ? (int)(colon - text) : 0, text);
	if (!colon || (host[0] != '[' && strchr(host, ':')) ||
	    evutil_parse_sockaddr_port(host, (struct sockaddr *)to, &size)) {
		argp_error(state,
			   "--listen takes a numeric address and a port, such as " DEFAULT_LISTEN
			   " or [::1]:9477, not '%s'",
			   text);
		return;
	}
	port = htons((uint16_t)parse_integer(state, "the port of --listen", colon + 1, 0, 65535));
	if (to->ss_family == AF_INET6)
		((struct sockaddr_in6 *)to)->sin6_port = port;
	else
		((struct sockaddr_in *)to)->sin_port = port;
}

static unsigned parse_metrics(struct argp_state *state, char *text)
{
	unsigned wanted = 0;

	for (const char *name; (name = strsep(&text, ","));) {
		int command = name_index(command_names, SERVED_COMMANDS, name);

		if (command < 0)
			argp_error(state, "--metrics takes ops, calls and exits, not '%s'", name);
		else
			wanted |= 1U << command;
	}
	return wanted;
}

static void add_pid(struct serve_options *service, int pid)
{
	vec_each(known, &service->pids)
		if (*known == pid)
			return;
	vec_push(&service->pids, pid);
}

static error_t parse(int key, char *text, struct argp_state *state)
{
	struct serve_options *service = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &service->capture.request;
		state->child_inputs[1] = &service->capture;
		parse_listen(state, DEFAULT_LISTEN, &service->address);
		break;
	case 'p':
		add_pid(service, (int)parse_integer(state, "-p", text, 1, INT_MAX));
		break;
	case KEY_CHILDREN:
		service->capture.request.children = true;
		break;
	case KEY_OVERHEAD:
		service->capture.overhead = parse_overhead(state, text);
		break;
	case KEY_LISTEN:
		parse_listen(state, text, &service->address);
		break;
	case KEY_METRICS:
		service->wanted = parse_metrics(state, text);
		break;
	case KEY_SERIES:
		service->series = parse_integer(state, "--max-series", text, 1, 100000);
		break;
	case KEY_LINGER:
		service->linger = parse_integer(state, "--linger", text, 0, INT_MAX);
		break;
	case ARGP_KEY_END:
		if (!service->pids.count)
			argp_error(state, "give a target: -p PID");
		settle_overhead(state, &service->capture, true);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static int run(int argc, char **argv)
{
	static const struct argp_child children[] = { { &source_argp, 0, "Choice of source:", 3 },
						      { .argp = &limits_argp },
						      { 0 } };
	static const struct argp argp = {
		.options = options,
		.parser = parse,
		.args_doc = "-p PID [-p PID...]",
		.doc = "Serves Prometheus metrics at /metrics, and profiles at "
		       "/debug/pprof/profile.\vExamples:\n"
		       "  vmscope serve -p 4242\n"
		       "  vmscope serve -p 4242 -p 4243 --metrics exits --max-overhead 1",
		.children = children,
	};
	struct serve_options service = { .wanted = (1U << SERVED_COMMANDS) - 1,
					 .series = DEFAULT_SERIES,
					 .linger = DEFAULT_LINGER };
	struct error err;
	int code;

	argp_parse(&argp, argc, argv, 0, NULL, &service);
	code = serve_run(&service, &err);
	if (code)
		error_print(&err);
	vec_free(&service.pids);
	vec_free(&service.capture.request.probes);
	return code ? EXIT_FAILED : EXIT_OK;
}

SUBCOMMAND(serve, 7, "serve", "Prometheus metrics and pprof profiles over HTTP", run);
