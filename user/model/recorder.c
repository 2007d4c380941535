#include "model/recorder.h"

#include <string.h>

#include "base/clock.h"

struct kept {
	struct step step;
	struct step_value *values;
	size_t room; /* for values */
};

struct track {
	uint64_t thread, last_ns;
	VEC(struct kept) ring;
	size_t next, count; /* where the next step goes, and how many before it are unplayed */
	uint64_t overwritten;
	UT_hash_handle hh;
};

static void free_track(struct track *track)
{
	vec_each(kept, &track->ring)
		free(kept->values);
	vec_free(&track->ring);
	free(track);
}

static void drop_oldest(struct recorder *recorder)
{
	struct track *oldest = recorder->tracks;

	for (struct track *track = oldest; track; track = track->hh.next)
		if (track->last_ns < oldest->last_ns)
			oldest = track;
	HASH_DEL(recorder->tracks, oldest);
	free_track(oldest);
	recorder->threads_dropped++;
}

static struct track *find_track(struct recorder *recorder, uint64_t thread)
{
	struct track *track;

	HASH_FIND(hh, recorder->tracks, &thread, sizeof(thread), track);
	if (track)
		return track;
	if (HASH_COUNT(recorder->tracks) == RECORDER_THREADS)
		drop_oldest(recorder);
	track = xcalloc(1, sizeof(*track));
	track->thread = thread;
	HASH_ADD(hh, recorder->tracks, thread, sizeof(thread), track);
	return track;
}

static void play_track(struct recorder *recorder, struct track *track)
{
	for (; track->count; track->count--) {
		const struct kept *kept =
			&track->ring.items[(track->next + recorder->most - track->count) %
					   recorder->most];

		if (recorder->on_exit && track->overwritten) {
			struct step gap = step_gap(&kept->step, GAP_NOT_SHOWN, track->overwritten);

			recorder->out->put(recorder->out, &gap, NULL);
		}
		track->overwritten = 0;
		recorder->out->put(recorder->out, &kept->step, kept->values);
	}
}

/* A second's worth of exits may come at once. */
static bool may_play_exit(struct recorder *recorder, uint64_t now)
{
	uint64_t debt = (recorder->exit_debt_ns > now ? recorder->exit_debt_ns : now) +
			NS_PER_SECOND / RECORDER_EXITS_PER_SECOND;

	if (debt > now + NS_PER_SECOND) {
		recorder->exits_skipped++;
		return false;
	}
	recorder->exit_debt_ns = debt;
	return true;
}

static void keep(struct step_sink *sink, const struct step *step, const struct step_value *values)
{
	struct recorder *recorder = (struct recorder *)sink;
	struct track *track = recorder->current;
	struct kept *kept;

	if (!track || track->thread != step_thread(step))
		track = recorder->current = find_track(recorder, step_thread(step));
	if (track->next == track->ring.count)
		vec_push(&track->ring, (struct kept){ 0 });
	kept = &track->ring.items[track->next];
	track->next = track->next + 1 < recorder->most ? track->next + 1 : 0;
	if (track->count < recorder->most) {
		track->count++;
	} else if (kept->step.kind != STEP_GAP) {
		track->overwritten++;
		recorder->overwritten++;
	}
	track->last_ns = step->time_ns;
	kept->step = *step;
	if (step->value_count) {
		kept->values =
			vec_reserve(kept->values, &kept->room, step->value_count, sizeof(*values));
		memcpy(kept->values, values, step->value_count * sizeof(*values));
	}
	if (step->kind == STEP_SIDE_EXIT && recorder->on_exit &&
	    may_play_exit(recorder, step->time_ns))
		play_track(recorder, track);
}

void recorder_init(struct recorder *recorder, struct step_sink *out, size_t most, bool on_exit)
{
	*recorder =
		(struct recorder){ .sink.put = keep, .out = out, .most = most, .on_exit = on_exit };
}

static int by_last_step(const struct track *a, const struct track *b)
{
	return (a->last_ns > b->last_ns) - (a->last_ns < b->last_ns);
}

void recorder_play(struct recorder *recorder)
{
	HASH_SORT(recorder->tracks, by_last_step);
	for (struct track *track = recorder->tracks; track; track = track->hh.next)
		play_track(recorder, track);
}

void recorder_account(const struct recorder *recorder, struct recording *rec)
{
	uint64_t unplayed = 0;

	for (const struct track *track = recorder->tracks; track; track = track->hh.next)
		unplayed += track->count;
	recording_cut(rec, "not_last", recorder->overwritten + unplayed);
	recording_cut(rec, "old_thread", recorder->threads_dropped);
	recording_cut(rec, "exit_rate", recorder->exits_skipped);
}

void recorder_free(struct recorder *recorder)
{
	hash_free(recorder->tracks, free_track);
}
