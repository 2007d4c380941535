#include "cli/serve_feed.h"

#include <errno.h>

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	struct feed *feed = context;

	(void)fd, (void)what;
	session_step(feed->session);
	if (session_has_ended(feed->session))
		feed->on_end(feed->context);
}

int feed_open(struct feed *feed, struct event_base *base, const struct process *proc,
	      struct error *err)
{
	if (process_has_ended(proc))
		return fail(err, -ESRCH, "PID %d has ended", proc->pid);
	feed->session = session_open(&feed->options, &feed->symbols, err);
	if (!feed->session)
		return -ENOTSUP;
	feed->readable =
		event_new(base, session_fd(feed->session), EV_READ | EV_PERSIST, on_readable, feed);
	event_add(feed->readable, NULL);
	return 0;
}

void feed_close(struct feed *feed)
{
	if (feed->session) {
		event_free(feed->readable);
		session_close(feed->session);
	}
	feed->session = NULL;
	symbols_free(&feed->symbols);
	feed->symbols = (struct symbols){ 0 };
}
