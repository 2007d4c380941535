/* The HTTP side of `serve`: /metrics, /debug/pprof/ and /dump. Nothing here waits for a client. */
#pragma once

#include "serve/profiles.h"

struct server {
	/* Set by the caller. */
	struct event_base *base;
	const struct serve_options *options;
	struct served *targets; /* the services come first */
	size_t count;

	struct evhttp *http;
	char address[80]; /* as bound: port 0 has become a real one */
	struct profiles profiles;
};

int server_listen(struct server *server, const struct sockaddr_storage *address, struct error *err);

/* Answers the requests that are still open. */
void server_close(struct server *server);
