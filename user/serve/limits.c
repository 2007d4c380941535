#include "serve/limits.h"

#include <malloc.h>
#include <math.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/footprint.h"

#define BURST_NS (10 * NS_PER_SECOND) /* the credit of so much time is kept, for attaching */
#define CALM_SHARE 0.5		      /* of each limit: below it, work may come back */
#define FIRST_REST_NS (10 * NS_PER_SECOND)
#define LONGEST_REST_NS (600 * NS_PER_SECOND)

static const enum command shed_order[FEEDS] = { COMMAND_CALLS, COMMAND_OPS, COMMAND_EXITS,
						COMMAND_STACKS };

static uint64_t used_by(int who)
{
	struct rusage usage = { 0 };

	getrusage(who, &usage);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_SECOND +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

uint64_t limits_cpu_ns(void)
{
	static uint64_t most; /* a keeper that ends between the two sums is in neither */
	uint64_t sum = used_by(RUSAGE_SELF) + used_by(RUSAGE_CHILDREN);
	pid_list keepers = { 0 };
	struct process self;
	struct error ignored;

	if (!process_open(&self, getpid(), &ignored))
		process_children(&self, &keepers);
	process_close(&self);
	vec_each(keeper, &keepers)
		sum += process_cpu_ns(&(struct process){ .pid = *keeper });
	vec_free(&keepers);
	return most = MAX(most, sum);
}

/* The target in which a command traces the most processes, or NULL. */
static struct served *largest(struct served *targets, size_t count, enum command command)
{
	struct served *found = NULL;
	unsigned most = 0;

	for (struct served *served = targets; served < targets + count; served++) {
		const struct session *session = served->feeds[command].feed.session;
		unsigned traced = session ? session_census(session).traced + 1 : 0;

		if (traced > most) {
			most = traced;
			found = served;
		}
	}
	return found;
}

static void shed_one(struct served *targets, size_t count, const char *cause, const char *flag,
		     uint64_t now)
{
	for (size_t i = 0; i < FEEDS; i++) {
		struct served *served = largest(targets, count, shed_order[i]);
		struct served_feed *entry = served ? &served->feeds[shed_order[i]] : NULL;

		if (!served)
			continue;
		/* One that is too much as soon as it is back rests longer each time. */
		entry->rest_ns = entry->rest_ns && now < entry->back_at + LONGEST_REST_NS
					 ? MIN(2 * entry->rest_ns, LONGEST_REST_NS)
					 : FIRST_REST_NS;
		entry->back_at = now + entry->rest_ns;
		served_shed(served, shed_order[i]);
		log_line("%s, %s: shed for %llu s at least, as vmscope took %s; %s raises that "
			 "limit",
			 served->title, command_names[shed_order[i]],
			 entry->rest_ns / NS_PER_SECOND, cause, flag);
		return;
	}
}

static void resume_one(struct served *targets, size_t count, uint64_t now)
{
	for (size_t i = FEEDS; i--;)
		for (struct served *served = targets; served < targets + count; served++) {
			const struct served_feed *entry = &served->feeds[shed_order[i]];

			if (!entry->off_since || now < entry->back_at)
				continue;
			served_resume(served, shed_order[i]);
			log_line("%s, %s: on again", served->title, command_names[shed_order[i]]);
			return;
		}
}

/* The share of a core since the last look. */
static double charge_cpu(struct limits *limits, double most, uint64_t now)
{
	uint64_t before = limits->cpu_ns;
	double elapsed = (double)(now - limits->looked_at), used;

	limits->cpu_ns = limits_cpu_ns();
	used = limits->looked_at ? (double)(limits->cpu_ns - before) : 0;
	limits->debt_ns = fmax(limits->debt_ns + used - most * elapsed, -most * BURST_NS);
	limits->looked_at = now;
	return used / elapsed;
}

/* As a share of its limit, or 0. */
static double memory_in_use(uint64_t most)
{
	double share = most ? (double)footprint_now() / (double)most : 0;

	return share > 1 && malloc_trim(0) ? (double)footprint_now() / (double)most : share;
}

void limits_keep(struct limits *limits, struct served *targets, size_t count, uint64_t now)
{
	const struct serve_options *options = targets->options;
	double cpu = options->max_cpu > 0 ? charge_cpu(limits, options->max_cpu, now) : 0;
	double memory = memory_in_use(options->capture.max_memory);
	char cause[64];

	if (memory > 1) {
		snprintf(cause, sizeof(cause), "%.0f MB",
			 memory * (double)options->capture.max_memory / (1 << 20));
		shed_one(targets, count, cause, "--max-memory", now);
	} else if (limits->debt_ns > 0 && cpu > options->max_cpu) {
		snprintf(cause, sizeof(cause), "%.2f%% of a core", 100 * cpu);
		shed_one(targets, count, cause, "--max-cpu", now);
	} else if (limits->debt_ns <= 0 && cpu <= CALM_SHARE * options->max_cpu &&
		   memory <= CALM_SHARE) {
		resume_one(targets, count, now);
	}
}
