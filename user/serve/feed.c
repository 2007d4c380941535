#include "serve/feed.h"

#include <errno.h>

int feed_open(struct feed *feed, struct event_base *base, const struct process *proc,
	      struct error *err)
{
	if (process_has_ended(proc))
		return fail(err, -ESRCH, "PID %d has ended", proc->pid);
	feed->session = session_open(&feed->options, &feed->symbols, base, err);
	return feed->session ? 0 : -ENOTSUP;
}

void feed_close(struct feed *feed)
{
	session_close(feed->session);
	feed->session = NULL;
	symbols_free(&feed->symbols);
}
