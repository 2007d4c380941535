#include "serve/http.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#include <limits.h>
#include <netdb.h>
#include <string.h>

#include "output/format.h"

#define IDLE_SECONDS 30
#define MAX_HEADER_BYTES 16384
#define DEFAULT_PROFILE_SECONDS 30
#define MAX_PROFILE_SECONDS 300
#define HTTP_GONE 410
#define PLAIN_TEXT "text/plain; charset=utf-8"

/* A reply's body, written through stdio. */
struct body {
	FILE *out;
	char *bytes;
	size_t size;
};

static FILE *body_open(struct body *body)
{
	return body->out = xmemstream(&body->bytes, &body->size);
}

static void reply(struct evhttp_request *request, int status, const char *type, struct body *body)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	xmemstream_close(body->out);
	evhttp_add_header(headers, "Content-Type", type);
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
	evbuffer_add(evhttp_request_get_output_buffer(request), body->bytes, body->size);
	free(body->bytes);
	evhttp_send_reply(request, status, NULL, NULL);
}

static void refuse(struct evhttp_request *request, int status, const char *reason)
{
	struct body body;

	fprintf(body_open(&body), "%s\n", reason);
	reply(request, status, PLAIN_TEXT, &body);
}

static void on_metrics(struct evhttp_request *request, void *context)
{
	struct server *server = context;
	struct body body;

	for (size_t i = 0; i < server->count; i++)
		served_collect(&server->targets[i]);
	metrics_write(body_open(&body), server->metrics, server->count);
	reply(request, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", &body);
}

/* libevent keeps a request whose client has gone until it is answered, and then frees it. */
static void finish_profile(struct profile_job *job)
{
	struct recording rec;
	struct body body;

	session_stop(job->feed.session);
	session_collect(job->feed.session, &rec);
	format_pprof.write(body_open(&body), &rec, &(struct render_options){ 0 });
	reply(job->request, HTTP_OK, "application/octet-stream", &body);
	recording_free(&rec);
	feed_close(&job->feed);
	event_free(job->timer);
	job->request = NULL;
}

static void on_profile_due(evutil_socket_t fd, short what, void *context)
{
	(void)fd, (void)what;
	finish_profile(context);
}

/* `absent` if the query has no such key; -1 if it is not a number from 1 to `most`. */
static long query_number(struct evhttp_request *request, const char *key, long absent, long most)
{
	const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request)), *text;
	struct evkeyvalq pairs;
	long number = absent;
	char *end;

	if (evhttp_parse_query_str(query ?: "", &pairs))
		return -1;
	text = evhttp_find_header(&pairs, key);
	if (text) {
		number = strtol(text, &end, 10);
		number = *end || number < 1 || number > most ? -1 : number;
	}
	evhttp_clear_headers(&pairs);
	return number;
}

static void start_profile(struct server *server, struct evhttp_request *request,
			  const struct served *target, long seconds)
{
	struct profile_job *job = server->profiles;
	struct error err;
	int code;

	while (job < server->profiles + MAX_PROFILES && job->request)
		job++;
	if (job == server->profiles + MAX_PROFILES) {
		refuse(request, HTTP_SERVUNAVAIL, "too many profiles are being taken; try later");
		return;
	}
	job->feed = (struct feed){
		.options = { .request = { .command = COMMAND_STACKS,
					  .source = -1,
					  .depth = server->options->request.depth,
					  .children = server->options->request.children },
			     .pid = target->proc.pid,
			     .map_entries = server->options->map_entries },
	};
	code = feed_open(&job->feed, server->base, &target->proc, &err);
	if (code) {
		feed_close(&job->feed);
		refuse(request, code == -ESRCH ? HTTP_GONE : HTTP_NOTIMPLEMENTED, err.message);
		return;
	}
	job->request = request;
	job->timer = evtimer_new(server->base, on_profile_due, job);
	evtimer_add(job->timer, &(struct timeval){ .tv_sec = seconds });
}

/* Only a PID from the command line can be profiled. */
static void on_profile(struct evhttp_request *request, void *context)
{
	struct server *server = context;
	long seconds =
		query_number(request, "seconds", DEFAULT_PROFILE_SECONDS, MAX_PROFILE_SECONDS);
	long pid = query_number(request, "pid", server->count == 1 ? server->metrics->pid : -1,
				INT_MAX);

	if (seconds < 0) {
		refuse(request, HTTP_BADREQUEST, "seconds takes a whole number from 1 to 300");
		return;
	}
	for (size_t i = 0; i < server->count; i++)
		if (server->metrics[i].pid == pid) {
			start_profile(server, request, &server->targets[i], seconds);
			return;
		}
	refuse(request, HTTP_BADREQUEST, "give pid=PID, one of those that are being served");
}

static void on_other(struct evhttp_request *request, void *context)
{
	(void)context;
	refuse(request, HTTP_NOTFOUND, "vmscope serves /metrics and /debug/pprof/profile");
}

/* libevent goes on reading while it sends a reply, so a client that only writes needs a limit. */
static struct bufferevent *new_connection(struct event_base *base, void *context)
{
	struct bufferevent *connection = bufferevent_socket_new(base, -1, 0);

	(void)context;
	if (connection)
		bufferevent_setwatermark(connection, EV_READ, 0, (size_t)2 * MAX_HEADER_BYTES);
	return connection;
}

static void listen_again(evutil_socket_t fd, short what, void *listener)
{
	(void)fd, (void)what;
	evconnlistener_enable(listener);
}

/* The client is still in the queue, so to try again at once would spin. */
static void on_accept_error(struct evconnlistener *listener, void *context)
{
	struct error err;

	(void)context;
	error_set_system(&err, errno, "cannot take a connection");
	error_print(&err);
	evconnlistener_disable(listener);
	event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, listen_again, listener,
			&(struct timeval){ .tv_sec = 1 });
}

static void name_address(struct server *server, const struct sockaddr_storage *address)
{
	char host[64] = "", port[8] = "";

	getnameinfo((const struct sockaddr *)address, sizeof(*address), host, sizeof(host), port,
		    sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
	snprintf(server->address, sizeof(server->address),
		 address->ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

int server_listen(struct server *server, const struct sockaddr_storage *address, struct error *err)
{
	struct sockaddr_storage bound = *address;
	socklen_t size = sizeof(bound);
	struct evconnlistener *listener;

	name_address(server, address);
	listener = evconnlistener_new_bind(
		server->base, NULL, NULL,
		LEV_OPT_REUSEABLE | LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, SOMAXCONN,
		(const struct sockaddr *)address, sizeof(*address));
	if (!listener)
		return error_is_shortage(errno)
			       ? fail_system(err, errno, "cannot listen on %s", server->address)
			       : fail_hint(err, -errno, "choose another address with --listen",
					   "cannot listen on %s: %m", server->address);
	getsockname(evconnlistener_get_fd(listener), (struct sockaddr *)&bound, &size);
	name_address(server, &bound);
	server->http = evhttp_new(server->base);
	evhttp_bind_listener(server->http, listener);
	evconnlistener_set_error_cb(listener, on_accept_error);
	evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET);
	evhttp_set_timeout(server->http, IDLE_SECONDS);
	evhttp_set_max_headers_size(server->http, MAX_HEADER_BYTES);
	evhttp_set_max_body_size(server->http, 0);
	evhttp_set_bevcb(server->http, new_connection, NULL);
	evhttp_set_cb(server->http, "/metrics", on_metrics, server);
	evhttp_set_cb(server->http, "/debug/pprof/profile", on_profile, server);
	evhttp_set_gencb(server->http, on_other, NULL);
	return 0;
}

void server_finish_profiles(struct server *server, bool all)
{
	for (struct profile_job *job = server->profiles; job < server->profiles + MAX_PROFILES;
	     job++)
		if (job->request && (all || session_has_ended(job->feed.session)))
			finish_profile(job);
}

void server_close(struct server *server)
{
	server_finish_profiles(server, true);
	if (server->http)
		evhttp_free(server->http);
}
