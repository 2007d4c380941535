/* The HTTP side of `serve`: /metrics and /debug/pprof/profile. Nothing here waits for a client. */
#pragma once

#include <event2/http.h>

#include "serve/target.h"

#define MAX_PROFILES 4

struct server {
	/* Set by the caller. */
	struct event_base *base;
	const struct capture_options *options;
	struct served *targets;
	struct metrics *metrics; /* one for each target */
	size_t count;

	struct evhttp *http;
	char address[80]; /* as bound: port 0 has become a real one */
	struct profile_job {
		struct feed feed;
		struct evhttp_request *request; /* NULL while the slot is free */
		struct event *timer;
	} profiles[MAX_PROFILES];
};

int server_listen(struct server *server, const struct sockaddr_storage *address, struct error *err);

/* Answers the requests for profiles of processes that have ended, or all of them. */
void server_finish_profiles(struct server *server, bool all);

void server_close(struct server *server);
