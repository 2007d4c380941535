#include "capture/recent.h"

#include <string.h>

void recent_record(struct recent *recent, const struct capture_record *record)
{
	if (recent->next == recent->ring.count)
		vec_push(&recent->ring, (struct raw_capture){ 0 });
	recent->ring.items[recent->next] = (struct raw_capture){ ++recent->log->last_id, *record };
	recent->next = (recent->next + 1) % recent->log->most;
}

void recent_drain(struct recent *recent, struct counts *counts, struct recording *rec)
{
	if (!recent->ring.count)
		return;
	vec_each(raw, &recent->ring) {
		struct kept_event capture = { .id = raw->id,
					      .time_ns =
						      raw->record.time_ns - recent->log->started_ns,
					      .tid = (int)raw->record.tid };

		if (counts_resolve(counts, &raw->record.key, rec, &capture.key))
			vec_push(&rec->recent, capture);
		else
			recording_cut(rec, "capture_missed", 1);
	}
	recent->ring.count = recent->next = 0;
	recent_merge(rec, NULL, recent->log->most);
}

static int by_id(const void *a, const void *b)
{
	uint64_t left = ((const struct kept_event *)a)->id,
		 right = ((const struct kept_event *)b)->id;

	return (left > right) - (left < right);
}

void recent_merge(struct recording *into, const struct recording *from, size_t most)
{
	size_t size = sizeof(*into->recent.items);

	for (size_t i = 0; from && i < from->recent.count; i++)
		vec_push(&into->recent, from->recent.items[i]);
	if (!into->recent.count)
		return;
	qsort(into->recent.items, into->recent.count, size, by_id);
	if (into->recent.count <= most)
		return;
	memmove(into->recent.items, into->recent.items + into->recent.count - most, most * size);
	into->recent.count = most;
}

void recent_free(struct recent *recent)
{
	vec_free(&recent->ring);
}
