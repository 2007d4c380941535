/* The flight recorder: a sink that keeps the last steps of each thread. */
#pragma once

#include "model/recording.h"
#include "model/timeline.h"

#define RECORDER_THREADS 1024 /* past this, the thread that has been silent longest is dropped */
#define RECORDER_EXITS_PER_SECOND 10

struct track;

struct recorder {
	/* Set by recorder_init(). */
	struct step_sink sink, *out;
	size_t most;
	bool on_exit; /* play a thread's steps at each of its side exits */

	struct track *tracks, *current;
	uint64_t exit_debt_ns; /* the time by which the exits played so far are paid for */
	uint64_t overwritten, threads_dropped, exits_skipped;
};

void recorder_init(struct recorder *recorder, struct step_sink *out, size_t most, bool on_exit);

/* Plays what is kept, thread by thread; the one that ran last comes last. */
void recorder_play(struct recorder *recorder);

/* Adds what was left out to `rec`. */
void recorder_account(const struct recorder *recorder, struct recording *rec);

void recorder_free(struct recorder *recorder);
