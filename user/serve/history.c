#include "serve/history.h"

#include <string.h>

#include "base/clock.h"

static size_t bytes_of(const struct history *history)
{
	size_t bytes = 0;

	vec_each(slice, &history->slices)
		bytes += spool_bytes(slice->spool);
	return bytes;
}

static void drop_oldest(struct history *history)
{
	spool_free(history->slices.items[0].spool);
	memmove(history->slices.items, history->slices.items + 1,
		--history->slices.count * sizeof(struct slice));
}

static bool is_stale(const struct history *history, const struct slice *slice, uint64_t now)
{
	return slice->ended_at + history->keep_ns <= now;
}

static bool is_full(const struct history *history, const struct slice *slice)
{
	return slice->ended_at - slice->began_at >= history->keep_ns / HISTORY_SLICES ||
	       spool_bytes(slice->spool) > history->most_bytes / HISTORY_SLICES;
}

void history_add(struct history *history, const struct recording *rec, uint64_t now)
{
	struct slice *last;

	while (history->slices.count && is_stale(history, history->slices.items, now))
		drop_oldest(history);
	if (!history->slices.count ||
	    is_full(history, &history->slices.items[history->slices.count - 1]))
		vec_push(&history->slices,
			 (struct slice){ spool_new(rec->command),
					 .began_at =
						 now - (uint64_t)(rec->seconds * NS_PER_SECOND) });
	last = &history->slices.items[history->slices.count - 1];
	last->ended_at = now;
	spool_add(last->spool, rec);
	while (history->slices.count > 1 && bytes_of(history) > history->most_bytes) {
		drop_oldest(history);
		history->cut_at = now;
	}
}

struct spool *history_sum(const struct history *history, uint64_t now)
{
	struct spool *sum = NULL;

	vec_each(slice, &history->slices)
		if (!is_stale(history, slice, now)) {
			sum = sum ?: spool_new(slice->spool->total.command);
			spool_add(sum, &slice->spool->total);
		}
	if (!sum || !sum->total.processes.count) {
		spool_free(sum);
		return NULL;
	}
	if (history->cut_at && history->cut_at + history->keep_ns > now)
		recording_warn(&sum->total, "this is shorter than --keep, to stay within memory; "
					    "--max-memory raises that");
	return sum;
}

void history_free(struct history *history)
{
	while (history->slices.count)
		drop_oldest(history);
	vec_free(&history->slices);
}
