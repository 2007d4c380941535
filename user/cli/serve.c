/* The options of `vmscope serve`. */
#include <arpa/inet.h>
#include <event2/util.h>
#include <limits.h>
#include <string.h>

#include "cli/target_options.h"
#include "proc/cgroup.h"
#include "serve/serve.h"

#define DEFAULT_LISTEN "127.0.0.1:9477"
#define DEFAULT_SERIES 250
#define DEFAULT_LINGER 60
#define DEFAULT_KEEP 600
#define DEFAULT_DUMP_BYTES (256 << 20)
#define SERVICE_MAX_CPU 0.25
#define SERVICE_MAX_MEMORY (1 << 30)
#define MOST_KEEP 86400

enum {
	KEY_LISTEN = 0x100,
	KEY_METRICS,
	KEY_SERIES,
	KEY_LINGER,
	KEY_OVERHEAD,
	KEY_CHILDREN,
	KEY_PER_PROCESS,
	KEY_RATE,
	KEY_CPU,
	KEY_KEEP,
	KEY_DUMP_FOLDER,
	KEY_DUMP_LIMIT,
	KEY_STORM,
};

static const struct argp_option options[] = {
	{ NULL, 0, NULL, 0, "Targets:", 1 },
	{ "pid", 'p', "PID,...", 0, "Attach to these running processes; may be given many times",
	  0 },
	{ "cgroup", KEY_CGROUP, "[NAME=]PATH", 0,
	  "Follow every VM in this cgroup, as one service; may be given many times", 0 },
	{ "per-process", KEY_PER_PROCESS, NULL, 0,
	  "Give each worker of a service series of its own", 0 },
	{ "children", KEY_CHILDREN, NULL, 0, "Add each one's child processes to its counts", 0 },
	{ "max-overhead", KEY_OVERHEAD, "PERCENT", 0,
	  "The most time that a process may spend in probes, all metrics together (default 5)", 0 },
	{ "max-cpu", KEY_CPU, "PERCENT", 0,
	  "vmscope's own share of a core; past it work is shed (default 25 with --cgroup)", 0 },
	{ NULL, 0, NULL, 0, "Service:", 2 },
	{ "listen", KEY_LISTEN, "ADDRESS:PORT", 0,
	  "Where to listen (default " DEFAULT_LISTEN "); port 0 takes a free one", 0 },
	{ "metrics", KEY_METRICS, "LIST", 0,
	  "Some of ops,calls,exits, or none (default: all on offer)", 0 },
	{ "rate", KEY_RATE, "HZ", 0,
	  "Of the sampler that is always on; 0 samples on request only (default 19 with --cgroup)",
	  0 },
	{ "max-series", KEY_SERIES, "N", 0,
	  "Named series for a metric and process; the rest go under 'other' (default 250)", 0 },
	{ "linger", KEY_LINGER, "SECONDS", 0,
	  "Serve this long after the last process has ended (default 60)", 0 },
	{ NULL, 0, NULL, 0, "Flight recorder (SIGUSR1 or POST /dump writes it):", 4 },
	{ "dump-dir", KEY_DUMP_FOLDER, "DIR", 0, "Write recordings of the last minutes here", 0 },
	{ "keep", KEY_KEEP, "TIME", 0, "How far back they reach (default 10m)", 0 },
	{ "dump-on-exits", KEY_STORM, "N", 0, "Also write them past this many exits a second", 0 },
	{ "dump-limit", KEY_DUMP_LIMIT, "SIZE", 0, "Delete the oldest past this (default 256M)",
	  0 },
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

	if (!strcasecmp(text, "none"))
		return 0;
	for (const char *name; (name = strsep(&text, ","));) {
		int command = name_index(command_names, SERVED_COMMANDS, name);

		if (command < 0)
			argp_error(state, "--metrics takes ops, calls and exits, or none, not '%s'",
				   name);
		else
			wanted |= 1U << command;
	}
	return wanted;
}

/* A name has no slash, so a path that has one may hold a '='. */
static void add_service(struct argp_state *state, char *text, struct serve_options *options)
{
	size_t length = strcspn(text, "=/");
	bool is_named = text[length] == '=' && length;
	struct service service = { .cgroup = parse_cgroup(is_named ? text + length + 1 : text,
							  true) };
	const char *last = basename(service.cgroup), *suffix = strrchr(last, '.');

	if (is_named)
		service.name = xasprintf("%.*s", (int)length, text);
	else
		service.name = xasprintf("%.*s",
					 (int)(suffix && !strcmp(suffix, ".service")
						       ? (size_t)(suffix - last)
						       : strlen(last)),
					 last);
	vec_each(known, &options->services) {
		if (cgroup_holds(known->cgroup, service.cgroup) ||
		    cgroup_holds(service.cgroup, known->cgroup))
			argp_error(state,
				   "the cgroups %s and %s overlap, so some processes would be "
				   "traced twice; leave one out",
				   known->cgroup, service.cgroup);
		if (!strcmp(known->name, service.name))
			argp_error(state,
				   "two services are named '%s'; name them with --cgroup NAME=PATH",
				   service.name);
	}
	vec_push(&options->services, service);
}

static error_t parse_recorder(int key, char *text, struct argp_state *state,
			      struct serve_options *service)
{
	switch (key) {
	case KEY_DUMP_FOLDER:
		service->dump_folder = text;
		break;
	case KEY_KEEP:
		service->keep = parse_span(state, "--keep", text, 1, MOST_KEEP);
		break;
	case KEY_STORM:
		service->storm_rate = parse_real(state, "--dump-on-exits", text, 1, 1e12);
		break;
	case KEY_DUMP_LIMIT:
		service->dump_bytes = parse_size(state, "--dump-limit", text, 1 << 10);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static void settle(struct argp_state *state, struct serve_options *service)
{
	if (!service->capture.pids.count && !service->services.count)
		argp_error(state, "give a target: -p PID, or --cgroup PATH");
	if (!service->dump_folder &&
	    (service->keep > 0 || service->storm_rate > 0 || service->dump_bytes))
		argp_error(state,
			   "the flight recorder needs a folder to write to: add --dump-dir DIR");
	if (service->storm_rate > 0 && !(service->wanted & 1U << COMMAND_EXITS))
		argp_error(state, "--dump-on-exits needs exits: add them to --metrics");
	if (!service->wanted && !service->rate)
		argp_error(state, "--metrics none and --rate 0 leave nothing to serve");
	if (service->dump_folder && service->keep <= 0)
		service->keep = DEFAULT_KEEP;
	service->dump_bytes = service->dump_bytes ?: DEFAULT_DUMP_BYTES;
	if (service->services.count) {
		service->max_cpu = service->max_cpu > 0 ? service->max_cpu : SERVICE_MAX_CPU;
		service->capture.max_memory = service->capture.max_memory ?: SERVICE_MAX_MEMORY;
	}
	settle_overhead(state, &service->capture, true);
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
		return parse_processes(key, text, state, &service->capture);
	case KEY_CGROUP:
		add_service(state, text, service);
		break;
	case KEY_PER_PROCESS:
		service->per_process = true;
		break;
	case KEY_RATE:
		service->rate = (int)parse_integer(state, "--rate", text, 0, 1000);
		break;
	case KEY_CPU:
		text[strcspn(text, "%")] = '\0';
		service->max_cpu = parse_real(state, "--max-cpu", text, 0.01, 1000) / 100;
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
		settle(state, service);
		break;
	default:
		return parse_recorder(key, text, state, service);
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
		.args_doc = "-p PID [-p PID...]\n--cgroup [NAME=]PATH...",
		.doc = "Serves Prometheus metrics at /metrics, and profiles at "
		       "/debug/pprof/profile.\vExamples:\n"
		       "  vmscope serve -p 4242\n"
		       "  vmscope serve -p 4242 -p 4243 --metrics exits --max-overhead 1\n"
		       "  vmscope serve --cgroup web=system.slice/puma.service --dump-dir "
		       "/var/lib/vmscope",
		.children = children,
	};
	struct serve_options service = { .wanted = (1U << SERVED_COMMANDS) - 1,
					 .series = DEFAULT_SERIES,
					 .linger = DEFAULT_LINGER,
					 .rate = -1 };
	struct error err;
	int code;

	argp_parse(&argp, argc, argv, 0, NULL, &service);
	code = serve_run(&service, &err);
	if (code)
		error_print(&err);
	vec_each(known, &service.services) {
		free(known->name);
		free(known->cgroup);
	}
	vec_free(&service.services);
	capture_options_free(&service.capture);
	return code ? EXIT_FAILED : EXIT_OK;
}

SUBCOMMAND(serve, 7, "serve", "Prometheus metrics and pprof profiles over HTTP", run);
