#include "serve/http.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#include <netdb.h>
#include <string.h>

#include "capture/footprint.h"
#include "output/format.h"
#include "serve/dumps.h"
#include "serve/limits.h"

#define IDLE_SECONDS 30
#define MAX_HEADER_BYTES 16384
#define DEFAULT_PROFILE_SECONDS 30
#define MAX_PROFILE_SECONDS 300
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

static bool has_method(struct evhttp_request *request, enum evhttp_cmd_type wanted)
{
	const char *name = wanted == EVHTTP_REQ_GET ? "GET" : "POST";

	if (evhttp_request_get_command(request) == wanted)
		return true;
	evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", name);
	refuse(request, HTTP_BADMETHOD,
	       wanted == EVHTTP_REQ_GET ? "ask with GET" : "ask with POST, as `curl -X POST` does");
	return false;
}

static void on_metrics(struct evhttp_request *request, void *context)
{
	struct server *server = context;
	metrics_list all = { 0 };
	struct metrics *own;
	struct body body;

	if (!has_method(request, EVHTTP_REQ_GET))
		return;
	for (size_t i = 0; i < server->count; i++) {
		served_collect(&server->targets[i]);
		vec_each(metrics, &server->targets[i].metrics)
			vec_push(&all, *metrics);
	}
	own = metrics_new(xstrdup(""), 0);
	metrics_set(own, FAMILY_TRACER_CPU, -1, limits_cpu_ns());
	metrics_set(own, FAMILY_TRACER_MEMORY, -1, footprint_now());
	vec_push(&all, own);
	metrics_write(body_open(&body), &all);
	reply(request, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", &body);
	metrics_free(own);
	vec_free(&all);
}

static void deliver_profile(struct evhttp_request *request, const struct recording *rec)
{
	struct body body;

	format_pprof.write(body_open(&body), rec, &(struct render_options){ 0 });
	reply(request, HTTP_OK, "application/octet-stream", &body);
}

struct query {
	long seconds;
	struct served *targets; /* so many in a row; NULL if it names none that is served */
	size_t count;
};

/* Only what is on the command line can be asked for. By default that is all services, or else the
 * only process. */
static void choose_targets(const struct server *server, const char *service, const char *pid,
			   struct query *query)
{
	query->count = service || pid ? 1 : server->options->services.count ?: server->count == 1;
	query->targets = service || pid || !query->count ? NULL : server->targets;
	for (struct served *served = server->targets; served < server->targets + server->count;
	     served++) {
		const char *wanted = served->service ? service : pid;

		if (wanted && !(service && pid) && !strcmp(wanted, served->name))
			query->targets = served;
	}
}

/* False, with the request refused, if it makes no sense. */
static bool read_query(const struct server *server, struct evhttp_request *request,
		       struct query *query)
{
	const char *text = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
	struct evkeyvalq pairs;
	char *end = "";

	*query = (struct query){ 0 };
	if (!evhttp_parse_query_str(text ?: "", &pairs)) {
		text = evhttp_find_header(&pairs, "seconds");
		query->seconds = text ? strtol(text, &end, 10) : DEFAULT_PROFILE_SECONDS;
		if (*end || query->seconds > MAX_PROFILE_SECONDS)
			query->seconds = 0;
		choose_targets(server, evhttp_find_header(&pairs, "service"),
			       evhttp_find_header(&pairs, "pid"), query);
		evhttp_clear_headers(&pairs);
	}
	if (query->seconds < 1)
		refuse(request, HTTP_BADREQUEST, "seconds takes a whole number from 1 to 300");
	else if (!query->targets)
		refuse(request, HTTP_BADREQUEST,
		       "give pid=PID or service=NAME, one of those that are being served");
	return query->seconds >= 1 && query->targets;
}

static void start_profile(struct server *server, struct evhttp_request *request,
			  enum command command)
{
	struct query query;
	struct error err;
	int status;

	if (!has_method(request, EVHTTP_REQ_GET) || !read_query(server, request, &query))
		return;
	status = profiles_start(&server->profiles, request, query.targets, query.count, command,
				query.seconds, &err);
	if (status)
		refuse(request, status, err.message);
}

static void on_profile(struct evhttp_request *request, void *server)
{
	start_profile(server, request, COMMAND_STACKS);
}

static void on_exits(struct evhttp_request *request, void *server)
{
	start_profile(server, request, COMMAND_EXITS);
}

static void on_dump(struct evhttp_request *request, void *context)
{
	struct server *server = context;
	struct error err;
	struct body body;
	int code = 0;

	if (!has_method(request, EVHTTP_REQ_POST))
		return;
	if (!server->options->dump_folder) {
		refuse(request, HTTP_NOTIMPLEMENTED,
		       "start vmscope serve with --keep and --dump-dir");
		return;
	}
	body_open(&body);
	for (size_t i = 0; i < server->count; i++)
		code = dumps_write(&server->targets[i], body.out, &err) ?: code;
	if (code)
		fprintf(body.out, "%s\n", err.message);
	else if (!ftell(body.out))
		fputs("no VM ran in the time that is kept\n", body.out);
	reply(request, code ? HTTP_INTERNAL : HTTP_OK, PLAIN_TEXT, &body);
}

static void on_other(struct evhttp_request *request, void *context)
{
	(void)context;
	refuse(request, HTTP_NOTFOUND,
	       "vmscope serves /metrics, /debug/pprof/profile, /debug/pprof/exits and /dump");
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
	evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_POST);
	evhttp_set_timeout(server->http, IDLE_SECONDS);
	evhttp_set_max_headers_size(server->http, MAX_HEADER_BYTES);
	evhttp_set_max_body_size(server->http, 0);
	evhttp_set_bevcb(server->http, new_connection, NULL);
	evhttp_set_cb(server->http, "/metrics", on_metrics, server);
	evhttp_set_cb(server->http, "/debug/pprof/profile", on_profile, server);
	evhttp_set_cb(server->http, "/debug/pprof/exits", on_exits, server);
	evhttp_set_cb(server->http, "/dump", on_dump, server);
	server->profiles.deliver = deliver_profile;
	evhttp_set_gencb(server->http, on_other, NULL);
	return 0;
}

void server_close(struct server *server)
{
	profiles_finish(&server->profiles, true);
	if (server->http)
		evhttp_free(server->http);
}
