#include "output/tracks.h"

#include "output/profile.h"

static struct row_key owner_of(const struct row_key *key)
{
	return (struct row_key){ .pid = key->pid, .tid = key->tid, .thread = key->thread };
}

static int compare_owners(const void *left, const void *right)
{
	const struct row_key *a = left, *b = right;

	if (a->pid != b->pid || a->tid != b->tid)
		return a->pid != b->pid ? a->pid - b->pid : a->tid - b->tid;
	return (a->thread > b->thread) - (a->thread < b->thread);
}

static void add_track(track_list *tracks, const struct recording *rec, struct row_key owner)
{
	struct track track = { owner, *rec, false };

	track.rec.rows = track.rec.paths = (struct rows){ 0 };
	vec_push(tracks, track);
}

track_list tracks_split(const struct recording *rec)
{
	track_list tracks = { 0 };
	struct rows owners = { 0 };

	if (!rec->threads) {
		vec_push(&tracks, (struct track){ .rec = *rec, .is_borrowed = true });
		return tracks;
	}
	rows_each(row, profile_rows(rec)) {
		struct row_key owner = owner_of(&row->key);

		rows_add(&owners, &owner, row->value);
	}
	rows_each(row, &owners)
		add_track(&tracks, rec, row->key);
	rows_free(&owners);
	if (!tracks.count)
		add_track(&tracks, rec, (struct row_key){ 0 });
	qsort(tracks.items, tracks.count, sizeof(*tracks.items), compare_owners);
	rows_each(row, profile_rows(rec)) {
		struct row_key owner = owner_of(&row->key), key = row->key;
		struct track *track =
			bsearch(&owner, tracks.items, tracks.count, sizeof(*track), compare_owners);

		key.pid -= owner.pid;
		key.tid = 0;
		key.thread = NULL;
		rows_add(&track->rec.rows, &key, row->value);
	}
	return tracks;
}

void tracks_free(track_list *tracks)
{
	vec_each(track, tracks)
		if (!track->is_borrowed)
			rows_free(&track->rec.rows);
	vec_free(tracks);
}
