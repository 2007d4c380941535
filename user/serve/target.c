#include "serve/target.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "vm/choice.h"

/* A session's names are never freed. Past this size it starts afresh, so memory stays flat in a
 * process that makes new code for months. */
#define MAX_SYMBOL_BYTES (32 << 20)

static void collect(struct served_feed *entry)
{
	struct recording rec;

	session_collect(entry->feed.session, &rec);
	metrics_add(entry->owner->metrics, &rec, entry->feed.options.overhead);
	vec_each(warning, &rec.warnings) {
		size_t before = entry->said.bytes;

		intern(&entry->said, *warning, strlen(*warning));
		if (entry->said.bytes > before)
			log_line("PID %d, %s: %s", rec.target.pid, command_names[rec.command],
				 *warning);
	}
	recording_free(&rec);
}

static void finish(struct served_feed *entry)
{
	session_stop(entry->feed.session);
	collect(entry);
	feed_close(&entry->feed);
}

static void log_refusal(const struct served *served, enum command command, const struct error *err)
{
	log_line("PID %d has no %s metrics: %s%s%s", served->proc.pid, command_names[command],
		 err->message, err->hint[0] ? "; " : "", err->hint);
}

/* Plans each command without attaching. Leaves in `wanted` those that can be served, and sets in
 * `trapping` those of them that need a budget. `err` has the reason for the last refusal. */
static void survey(struct served *served, struct request request, unsigned *wanted,
		   unsigned *trapping, struct error *err)
{
	struct target target;

	if (target_from_process(&target, &served->proc, err)) {
		*wanted = 0;
		return;
	}
	for (request.command = 0; *wanted >> request.command; request.command++) {
		unsigned bit = 1U << request.command;
		enum fit fit;
		bool sampled;

		if (!(*wanted & bit))
			continue;
		fit = choice_try(&target, &request, &sampled, err);
		if (fit == FIT_SERVED)
			*trapping |= sampled ? 0 : bit;
		else if (fit == FIT_NO_VM)
			*wanted = 0;
		else if ((*wanted &= ~bit))
			log_refusal(served, request.command, err);
	}
	target_free(&target);
}

int served_open(struct served *served, struct event_base *base, struct metrics *metrics,
		const struct capture_options *options, unsigned wanted, struct error *err)
{
	unsigned trapping = 0;
	int code;

	*served = (struct served){ .base = base, .metrics = metrics };
	code = process_open(&served->proc, metrics->pid, err);
	if (code)
		return code;
	survey(served, options->request, &wanted, &trapping, err);
	for (enum command command = 0; command < SERVED_COMMANDS; command++) {
		struct served_feed *entry = &served->feeds[command];
		struct feed *feed = &entry->feed;

		if (!(wanted & 1U << command))
			continue;
		entry->owner = served;
		*feed = (struct feed){ .options = *options };
		feed->options.pid = metrics->pid;
		feed->options.request.command = command;
		feed->options.overhead = trapping & 1U << command
						 ? options->overhead / __builtin_popcount(trapping)
						 : 0;
		if (feed_open(feed, base, &served->proc, err) && (wanted &= ~(1U << command)))
			log_refusal(served, command, err);
	}
	return wanted ? 0 : -ENOTSUP;
}

/* No probe sees what runs meanwhile, so its number is unknown; the time is not. */
static void renew(struct served *served, enum command command)
{
	struct served_feed *entry = &served->feeds[command];
	uint64_t began = clock_ns(), gap;
	struct error err;

	finish(entry);
	if (feed_open(&entry->feed, served->base, &served->proc, &err))
		log_refusal(served, command, &err);
	gap = clock_ns() - began;
	metrics_add_gap(served->metrics, command, gap);
	log_line("PID %d, %s: names have taken %d MB, so it attached afresh; the events of %.3f s "
		 "are missing",
		 served->proc.pid, command_names[command], MAX_SYMBOL_BYTES >> 20,
		 (double)gap / NS_PER_SECOND);
}

void served_collect(struct served *served)
{
	for (enum command command = 0; command < SERVED_COMMANDS; command++) {
		struct served_feed *entry = &served->feeds[command];

		if (!entry->feed.session)
			continue;
		if (symbols_memory(&entry->feed.symbols) < MAX_SYMBOL_BYTES)
			collect(entry);
		else
			renew(served, command);
	}
}

bool served_check(struct served *served)
{
	bool live = false;

	for (enum command command = 0; command < SERVED_COMMANDS; command++) {
		struct served_feed *entry = &served->feeds[command];

		if (entry->feed.session && session_has_ended(entry->feed.session))
			finish(entry);
		live |= entry->feed.session != NULL;
	}
	return live;
}

void served_close(struct served *served)
{
	for (enum command command = 0; command < SERVED_COMMANDS; command++) {
		feed_close(&served->feeds[command].feed);
		interner_free(&served->feeds[command].said);
	}
	process_close(&served->proc);
}
