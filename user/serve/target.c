#include "serve/target.h"

#include <errno.h>
#include <malloc.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "vm/choice.h"

/* A session's names are never freed. Past this size it starts afresh, so memory stays flat in a
 * process that makes new code for months. */
#define MAX_SYMBOL_BYTES (32 << 20)
/* Samples are an estimate anyway, so a gap costs them little, and they start afresh sooner. */
#define SAMPLER_SYMBOL_BYTES (2 << 20)
#define SAMPLER_AGE_NS (300 * NS_PER_SECOND)
#define MAX_SAID_BYTES (256 << 10) /* warnings name PIDs, which come and go */
#define HISTORY_BYTES (32 << 20)   /* for each command, where there is no limit on memory */
#define HISTORIES_SHARE 0.25	   /* of that limit */
#define ALWAYS_ON_RATE 19	   /* a prime, to stay out of step with timers */
#define ALWAYS_ON_BUDGET 0.01
#define STORM_SECONDS 0.9 /* a rate is taken over so long at least */

static struct metrics *metrics_of(struct served *served, const struct recording *rec)
{
	char pid[16], *labels;

	if (!served->service)
		return served->metrics.items[0];
	if (!rec->target.vm)
		return NULL;
	snprintf(pid, sizeof(pid), "%d", rec->target.pid);
	labels = LABELS({ "service", served->service->name }, { "vm", rec->target.vm },
			{ rec->target.pid ? "pid" : NULL, pid });
	vec_each(known, &served->metrics)
		if (!strcmp((*known)->labels, labels)) {
			free(labels);
			return *known;
		}
	vec_push(&served->metrics, metrics_new(labels, served->options->series));
	return served->metrics.items[served->metrics.count - 1];
}

static void log_warnings(const struct served *served, struct served_feed *entry,
			 const struct recording *rec)
{
	if (entry->said.bytes > MAX_SAID_BYTES)
		interner_free(&entry->said);
	vec_each(warning, &rec->warnings) {
		size_t before = entry->said.bytes;

		intern(&entry->said, *warning, strlen(*warning));
		if (entry->said.bytes > before)
			log_line("%s, %s: %s", served->title, command_names[rec->command],
				 *warning);
	}
}

/* A storm is when the governor closes the probes most, so the rate is of the time they were live.
 */
static void gauge_storm(struct storm *storm, const struct recording *rec)
{
	storm->seconds += rec->seconds;
	storm->covered_seconds += rec->covered_seconds;
	storm->exits += (double)rows_total(&rec->rows).count;
	if (storm->seconds < STORM_SECONDS || storm->covered_seconds <= 0)
		return;
	storm->peak_rate = fmax(storm->peak_rate, storm->exits / storm->covered_seconds);
	storm->seconds = storm->covered_seconds = storm->exits = 0;
}

static void pass_on(struct served *served, struct served_feed *entry, const recording_list *parts)
{
	struct recording whole;

	feed_join(parts, &whole);
	vec_each(listener, &entry->listeners)
		spool_add(*listener, &whole);
	if (entry->history.keep_ns)
		history_add(&entry->history, &whole, clock_ns());
	if (whole.command == COMMAND_EXITS && served->options->storm_rate > 0)
		gauge_storm(&served->storm, &whole);
	recording_free(&whole);
}

static void count_processes(struct served *served, enum command command)
{
	const struct session *session = served->feeds[command].feed.session;
	struct session_census census =
		session ? session_census(session) : (struct session_census){ 0 };

	metrics_set(served->metrics.items[0], FAMILY_TRACED_PROCESSES, command, census.traced);
	metrics_set(served->metrics.items[0], FAMILY_UNTRACED_PROCESSES, command, census.refused);
	metrics_set(served->metrics.items[0], FAMILY_SHED, command,
		    served->feeds[command].off_since != 0);
}

static void collect(struct served *served, enum command command)
{
	struct served_feed *entry = &served->feeds[command];
	recording_list parts = feed_collect(&entry->feed);

	vec_each(rec, &parts) {
		struct metrics *metrics = metrics_of(served, rec);

		if (metrics)
			metrics_add(metrics, rec, entry->feed.options.overhead);
		log_warnings(served, entry, rec);
	}
	count_processes(served, command);
	if (entry->listeners.count || entry->history.keep_ns)
		pass_on(served, entry, &parts);
	recordings_free(&parts);
}

static void finish(struct served *served, enum command command)
{
	session_stop(served->feeds[command].feed.session);
	collect(served, command);
	feed_close(&served->feeds[command].feed);
	malloc_trim(0);
}

static void log_refusal(const struct served *served, enum command command, const struct error *err)
{
	log_line("%s has no %s %s: %s%s%s", served->title, command_names[command],
		 command == COMMAND_STACKS ? "profile" : "metrics", err->message,
		 err->hint[0] ? "; " : "", err->hint);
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

struct feed served_new_feed(struct served *served, enum command command)
{
	const struct service *service = served->service;
	struct feed feed = { served->options->capture, service ? NULL : &served->proc,
			     .service = service ? service->name : NULL };
	struct request *request = &feed.options.request;

	feed.options.pids = (pid_list){ &served->proc.pid, .count = !service };
	request->command = command;
	if (service) {
		feed.options.cgroup = service->cgroup;
		feed.options.parting =
			served->options->per_process ? PARTS_BY_PROCESS : PARTS_BY_VM;
		feed.options.is_unhurried = request->children = true;
	}
	if (command == COMMAND_STACKS) {
		*request = (struct request){ command, .source = -1, .depth = request->depth,
					     .children = request->children, .threads = true };
		feed.options.is_unhurried |= !request->children;
		feed.options.overhead = 0;
	}
	return feed;
}

static unsigned always_on_rate(const struct served *served)
{
	const struct serve_options *options = served->options;

	if (options->rate >= 0)
		return options->rate;
	return served->service || options->keep > 0 || !options->wanted ? ALWAYS_ON_RATE : 0;
}

static void prepare_history(struct history *history, const struct serve_options *options)
{
	size_t histories = (options->services.count + options->capture.pids.count) * (FEEDS - 1);

	history->keep_ns = (uint64_t)(options->keep * NS_PER_SECOND);
	history->most_bytes =
		options->capture.max_memory
			? (size_t)((double)options->capture.max_memory * HISTORIES_SHARE) /
				  histories
			: HISTORY_BYTES;
}

/* Those commands that trap share the budget equally. In a service, any may. */
static int open_feeds(struct served *served, struct error *err)
{
	const struct serve_options *options = served->options;
	unsigned wanted = options->wanted, trapping = served->service ? wanted : 0;

	if (!served->service && wanted)
		survey(served, options->capture.request, &wanted, &trapping, err);
	if (always_on_rate(served))
		wanted |= 1U << COMMAND_STACKS;
	for (enum command command = 0; command < FEEDS; command++) {
		struct served_feed *entry = &served->feeds[command];
		struct feed *feed = &entry->feed;

		if (!(wanted & 1U << command))
			continue;
		*feed = served_new_feed(served, command);
		feed->options.overhead =
			trapping & 1U << command
				? options->capture.overhead / __builtin_popcount(trapping)
				: 0;
		if (command == COMMAND_STACKS) {
			feed->options.request.rate = always_on_rate(served);
			feed->options.overhead = ALWAYS_ON_BUDGET;
		}
		if (command != COMMAND_OPS) /* whose two units would need a history each */
			prepare_history(&entry->history, options);
		if (feed_open(feed, served->base, err) && (wanted &= ~(1U << command)))
			log_refusal(served, command, err);
	}
	return wanted ? 0 : -ENOTSUP;
}

int served_open(struct served *served, struct event_base *base, const struct serve_options *options,
		const struct service *service, pid_t pid, struct error *err)
{
	*served = (struct served){ .options = options, .base = base, .service = service };
	served->name = service ? xstrdup(service->name) : xasprintf("%d", pid);
	served->title = xasprintf("%s %s", service ? "service" : "PID", served->name);
	vec_push(&served->metrics,
		 metrics_new(LABELS({ service ? "service" : "pid", served->name }),
			     options->series));
	return (service ? 0 : process_open(&served->proc, pid, err)) ?: open_feeds(served, err);
}

/* No probe sees what runs meanwhile, so its number is unknown; the time is not. */
static void add_gap(struct served *served, enum command command, uint64_t ns, bool goes_on)
{
	struct served_feed *entry = &served->feeds[command];
	struct symbols symbols = { 0 };
	struct recording gap;

	vec_each(metrics, &served->metrics)
		metrics_add_gap(*metrics, command, ns, goes_on);
	recording_init(&gap, &symbols, command);
	gap.exact = false;
	gap.seconds = (double)ns / NS_PER_SECOND;
	recording_warn(&gap, "for some of the time this command was off, to keep vmscope within "
			     "its memory or CPU time");
	pass_on(served, entry, &(recording_list){ &gap, .count = 1 });
	recording_free(&gap);
	symbols_free(&symbols);
}

static void reopen(struct served *served, enum command command)
{
	struct error err;

	if (feed_open(&served->feeds[command].feed, served->base, &err))
		log_refusal(served, command, &err);
}

static void renew(struct served *served, enum command command)
{
	size_t bytes = symbols_memory(&served->feeds[command].feed.symbols);
	uint64_t began = clock_ns(), gap;

	finish(served, command);
	reopen(served, command);
	gap = clock_ns() - began;
	add_gap(served, command, gap, false);
	log_line("%s, %s: names have taken %zu MB, so it attached afresh; the events of %.3f s "
		 "are missing",
		 served->title, command_names[command], bytes >> 20, (double)gap / NS_PER_SECOND);
}

static bool is_overgrown(const struct feed *feed, uint64_t now)
{
	bool is_old_sampler = feed->options.request.command == COMMAND_STACKS &&
			      now - feed->opened_at > SAMPLER_AGE_NS;

	return symbols_memory(&feed->symbols) >=
	       (is_old_sampler ? SAMPLER_SYMBOL_BYTES : MAX_SYMBOL_BYTES);
}

void served_collect_one(struct served *served, enum command command)
{
	struct served_feed *entry = &served->feeds[command];
	uint64_t now = clock_ns();

	if (entry->off_since) {
		add_gap(served, command, now - entry->off_since, true);
		entry->off_since = now;
	} else if (entry->feed.session && !is_overgrown(&entry->feed, now)) {
		collect(served, command);
	} else if (entry->feed.session) {
		renew(served, command);
	}
}

/* Only those of single workers go: the labels of a service's VM outlive its restart. */
static void forget_ended(struct served *served, uint64_t now)
{
	size_t kept = 1;

	for (size_t i = kept; i < served->metrics.count; i++) {
		struct metrics *metrics = served->metrics.items[i];

		if (metrics->ended_at &&
		    now > metrics->ended_at + served->options->linger * NS_PER_SECOND)
			metrics_free(metrics);
		else
			served->metrics.items[kept++] = metrics;
	}
	served->metrics.count = kept;
}

void served_collect(struct served *served)
{
	if (served->options->per_process)
		forget_ended(served, clock_ns());
	for (enum command command = 0; command < FEEDS; command++)
		served_collect_one(served, command);
}

bool served_check(struct served *served)
{
	bool live = false;

	for (enum command command = 0; command < FEEDS; command++) {
		struct served_feed *entry = &served->feeds[command];

		if (entry->feed.session && session_has_ended(entry->feed.session))
			finish(served, command);
		if (entry->off_since && !served->service && process_has_ended(&served->proc)) {
			served_collect_one(served, command);
			entry->off_since = 0;
			metrics_set(served->metrics.items[0], FAMILY_UP, -1, 0);
		}
		live |= entry->feed.session || entry->off_since;
	}
	return live;
}

void served_shed(struct served *served, enum command command)
{
	served->feeds[command].off_since = clock_ns();
	finish(served, command);
	add_gap(served, command, 0, false);
	count_processes(served, command);
}

void served_resume(struct served *served, enum command command)
{
	reopen(served, command);
	served_collect_one(served, command);
	served->feeds[command].off_since = 0;
	count_processes(served, command);
}

void served_close(struct served *served)
{
	for (enum command command = 0; command < FEEDS; command++) {
		struct served_feed *entry = &served->feeds[command];

		feed_close(&entry->feed);
		interner_free(&entry->said);
		history_free(&entry->history);
		vec_free(&entry->listeners);
	}
	vec_each(metrics, &served->metrics)
		metrics_free(*metrics);
	vec_free(&served->metrics);
	free(served->name);
	free(served->title);
	if (!served->service)
		process_close(&served->proc);
}
