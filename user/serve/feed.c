#include "serve/feed.h"

#include <errno.h>

#include "base/clock.h"
#include "output/words.h"

int feed_open(struct feed *feed, struct event_base *base, struct error *err)
{
	if (feed->proc && process_has_ended(feed->proc))
		return fail(err, -ESRCH, "PID %d has ended", feed->proc->pid);
	feed->session = session_open(&feed->options, &feed->symbols, base, err);
	feed->opened_at = clock_ns();
	return feed->session ? 0 : -ENOTSUP;
}

static void name_sole_process(struct recording *rec)
{
	const struct target_facts *target = &rec->target;
	struct rows named = { 0 };

	rows_each(row, &rec->rows) {
		struct row_key key = row->key;

		key.pid = target->pid;
		rows_add(&named, &key, row->value);
	}
	rows_free(&rec->rows);
	rec->rows = named;
	if (target->vm)
		recording_add_process(rec, (struct traced_process){ target->pid, target->vm,
								    target->version,
								    .source = rec->source });
}

recording_list feed_collect(struct feed *feed)
{
	recording_list parts = session_collect_parts(feed->session);

	vec_each(rec, &parts) {
		if (!traces_many(&feed->options))
			name_sole_process(rec);
		vec_each(process, &rec->processes)
			process->service = symbols_text(rec->symbols, feed->service);
	}
	return parts;
}

void feed_join(const recording_list *parts, struct recording *whole)
{
	const struct recording *first = parts->items, *kind = first;
	double seconds = 0, covered = 0;

	recording_init(whole, first->symbols, first->command);
	vec_each(rec, parts) {
		recording_merge(whole, rec);
		kind = rec->processes.count ? rec : kind;
		if (rec->target.vm && (rec->processes.count || !rec->target.ended)) {
			seconds += rec->seconds;
			covered += rec->covered_seconds;
		}
	}
	recording_copy_kind(whole, kind);
	whole->target.pid = first->target.pid;
	whole->target.ended = first->target.ended;
	whole->seconds = first->seconds;
	whole->covered_seconds =
		seconds > 0 ? first->seconds * share_of(covered, seconds) : first->covered_seconds;
}

void feed_close(struct feed *feed)
{
	session_close(feed->session);
	feed->session = NULL;
	symbols_free(&feed->symbols);
}
