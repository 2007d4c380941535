/* Requests for profiles. One listens to a command that is on anyway, or else has a session of its
 * own for its time. */
#pragma once

#include <event2/http.h>

#include "serve/target.h"

#define HTTP_GONE 410

struct profile_job;

struct profiles {
	VEC(struct profile_job *) jobs;
	/* Set by the caller: sends the answer. */
	void (*deliver)(struct evhttp_request *request, const struct recording *rec);
};

/* Of `count` targets in a row; several must have the command on. Returns 0, or else an HTTP status
 * and the reason. */
int profiles_start(struct profiles *profiles, struct evhttp_request *request,
		   struct served *targets, size_t count, enum command command, long seconds,
		   struct error *err);

/* Answers the requests whose time is up or whose process has ended, or all of them. */
void profiles_finish(struct profiles *profiles, bool all);
