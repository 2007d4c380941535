#include "serve/serve.h"

#include "base/clock.h"
#include "serve/http.h"

/* Without a scrape, rows would pile up in the sessions. */
#define COLLECT_NS (15 * NS_PER_SECOND)
#define LAST_REPLY_NS (200 * NS_PER_MS) /* for a profile that the end cut short to be sent */

static int attach(struct server *server, const struct serve_options *options, struct error *err)
{
	int code = 0;

	for (size_t i = 0; !code && i < options->pids.count; i++, server->count++) {
		server->metrics[i] =
			(struct metrics){ .pid = options->pids.items[i], .cap = options->series };
		code = served_open(&server->targets[i], server->base, &server->metrics[i],
				   &options->capture, options->wanted, err);
	}
	return code;
}

static void serve(struct server *server, struct events *events, long linger)
{
	uint64_t collect_at = clock_ns() + COLLECT_NS, ends_at = UINT64_MAX;

	while (!events_wait(events, collect_at < ends_at ? collect_at : ends_at)) {
		uint64_t now = clock_ns();
		bool live = false;

		server_finish_profiles(server, false);
		for (size_t i = 0; i < server->count; i++) {
			if (now >= collect_at)
				served_collect(&server->targets[i]);
			live |= served_check(&server->targets[i]);
		}
		if (now >= collect_at)
			collect_at = now + COLLECT_NS;
		if (!live && ends_at == UINT64_MAX)
			ends_at = now + linger * NS_PER_SECOND + LAST_REPLY_NS;
		if (now >= ends_at) {
			log_line("every target has ended");
			return;
		}
	}
}

int serve_run(const struct serve_options *options, struct error *err)
{
	struct events events;
	int code = events_open(&events, NULL, err);
	struct server server = {
		.base = events.base,
		.options = &options->capture,
		.targets = xcalloc(options->pids.count, sizeof(*server.targets)),
		.metrics = xcalloc(options->pids.count, sizeof(*server.metrics)),
	};

	code = code ?: server_listen(&server, &options->address, err);
	code = code ?: attach(&server, options, err);
	if (!code) {
		log_line("attached to %zu process%s; serving http://%s/metrics", server.count,
			 server.count == 1 ? "" : "es", server.address);
		serve(&server, &events, options->linger);
	}
	server_close(&server);
	for (size_t i = 0; i < server.count; i++) {
		served_close(&server.targets[i]);
		metrics_free(&server.metrics[i]);
	}
	free(server.targets);
	free(server.metrics);
	events_close(&events);
	return code;
}
