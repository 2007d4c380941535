#include "serve/serve.h"

#include <math.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "serve/dumps.h"
#include "serve/http.h"
#include "serve/limits.h"

/* Without a scrape, rows would pile up in the sessions. */
#define COLLECT_SECONDS 15
#define LAST_REPLY_NS (200 * NS_PER_MS) /* for a profile that the end cut short to be sent */

struct chores {
	struct limits limits;
	uint64_t next_second, next_collection;
};

static int attach(struct server *server, struct error *err)
{
	const struct serve_options *options = server->options;
	int code = 0;

	vec_each(service, &options->services) {
		if (!code && access(service->cgroup, F_OK))
			log_line("service %s: there is no cgroup %s yet; waiting for it",
				 service->name, service->cgroup);
		code = code
			       ?: served_open(&server->targets[server->count++], server->base,
					      options, service, 0, err);
	}
	vec_each(pid, &options->capture.pids)
		code = code
			       ?: served_open(&server->targets[server->count++], server->base,
					      options, NULL, *pid, err);
	return code;
}

static void announce(const struct server *server)
{
	size_t services = server->options->services.count, processes = server->count - services;
	char cgroups[40] = "", pids[40] = "";

	if (services)
		snprintf(cgroups, sizeof(cgroups), "%zu service%s", services,
			 services == 1 ? "" : "s");
	if (processes)
		snprintf(pids, sizeof(pids), "%zu process%s", processes,
			 processes == 1 ? "" : "es");
	log_line("attached to %s%s%s; serving http://%s/metrics", cgroups,
		 services && processes ? " and " : "", pids, server->address);
}

static void do_chores(struct server *server, struct chores *chores, uint64_t now)
{
	const struct serve_options *options = server->options;
	double pause = options->keep > 0 ? fmin(options->keep / HISTORY_SLICES, COLLECT_SECONDS)
					 : COLLECT_SECONDS;
	bool collects = now >= chores->next_collection;

	for (struct served *served = server->targets; served < server->targets + server->count;
	     served++) {
		if (collects)
			served_collect(served);
		else if (options->storm_rate > 0)
			served_collect_one(served, COMMAND_EXITS);
		dumps_watch(served, now);
	}
	limits_keep(&chores->limits, server->targets, server->count, clock_ns());
	if (collects)
		chores->next_collection = now + (uint64_t)(pause * NS_PER_SECOND);
	chores->next_second = now + NS_PER_SECOND;
}

static void serve(struct server *server, struct events *events)
{
	uint64_t ends_at = UINT64_MAX;
	struct chores chores = { 0 };
	struct error logged;
	int signal;

	do_chores(server, &chores, clock_ns());
	while (!(signal = events_wait(events, MIN(chores.next_second, ends_at))) ||
	       signal == SIGUSR1) {
		uint64_t now = clock_ns();
		bool live = false;

		for (size_t i = 0; i < server->count; i++) {
			live |= served_check(&server->targets[i]);
			if (signal)
				dumps_write(&server->targets[i], NULL, &logged);
		}
		profiles_finish(&server->profiles, false);
		if (now >= chores.next_second)
			do_chores(server, &chores, now);
		if (!live && ends_at == UINT64_MAX)
			ends_at = now + server->options->linger * NS_PER_SECOND + LAST_REPLY_NS;
		if (now >= ends_at) {
			log_line("every target has ended");
			return;
		}
	}
}

int serve_run(const struct serve_options *options, struct error *err)
{
	struct events events;
	int code = events_open(&events, options->dump_folder ? (const int[]){ SIGUSR1, 0 } : NULL,
			       err);
	struct server server = {
		.base = events.base,
		.options = options,
		.targets = xcalloc(options->services.count + options->capture.pids.count,
				   sizeof(*server.targets)),
	};

	code = code ?: dumps_prepare(options, err) ?: server_listen(&server, &options->address, err);
	code = code ?: attach(&server, err);
	if (!code) {
		announce(&server);
		serve(&server, &events);
	}
	server_close(&server);
	for (size_t i = 0; i < server.count; i++)
		served_close(&server.targets[i]);
	free(server.targets);
	events_close(&events);
	return code;
}
