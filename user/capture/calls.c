#include "capture/calls.h"

#include <math.h>
#include <string.h>

struct path_entry {
	uint64_t key;
	struct path_stats stats;
	__u64 reported_count, reported_self;
	const struct stack *stack;
	UT_hash_handle hh;
};

static struct path_entry *find_path(struct calls *calls, uint64_t key)
{
	struct path_entry *entry;

	HASH_FIND(hh, calls->paths, &key, sizeof(key), entry);
	return entry;
}

static bool read_path(void *context, const void *key, const void *value)
{
	struct calls *calls = context;
	struct path_entry *entry = find_path(calls, *(const uint64_t *)key);

	if (!entry) {
		entry = xcalloc(1, sizeof(*entry));
		entry->key = *(const uint64_t *)key;
		HASH_ADD(hh, calls->paths, key, sizeof(entry->key), entry);
	}
	memcpy(&entry->stats, value, sizeof(entry->stats));
	return false;
}

/* NULL if a caller's entry was made after the map was read. */
static const struct stack *path_stack(struct calls *calls, struct path_entry *entry, unsigned room)
{
	const struct stack *caller = NULL;

	if (!entry || entry->stack || !room)
		return entry ? entry->stack : NULL;
	if (entry->stats.parent &&
	    !(caller = path_stack(calls, find_path(calls, entry->stats.parent), room - 1)))
		return NULL;
	return entry->stack =
		       symbols_stack(calls->names->symbols,
				     names_function(calls->names, entry->stats.function), caller);
}

/* A read in the middle of a batch can come out below an earlier one; a later read makes it up. */
static uint64_t advance(__u64 *reported, uint64_t now)
{
	uint64_t fresh = now > *reported ? now - *reported : 0;

	*reported += fresh;
	return fresh;
}

static uint64_t to_ns(uint64_t time, double ns_per_unit)
{
	return (uint64_t)llround((double)time * ns_per_unit);
}

static void add_open_frames(struct calls *calls, struct probes *probes, uint32_t slot,
			    struct function_stats *stats, size_t count, uint64_t until)
{
	const volatile struct thread_state *thread = probes_element(probes, "threads", slot);
	const struct shadow_frame *frames = probes_element(probes, "shadows", slot);
	uint64_t idle, clock;
	uint32_t depth;

	if (!thread || !frames)
		return;
	clock = thread->clock;
	depth = thread->depth;
	idle = until > thread->last_time ? until - thread->last_time : 0;
	for (uint32_t i = 0; i < depth && i < calls->settings->depth; i++) {
		struct shadow_frame frame = frames[i];
		uint32_t function = frame.function & SHADOW_FUNCTION;
		struct path_entry *path;

		if (function >= count || frame.start > clock)
			continue;
		if (frame.function & SHADOW_OUTERMOST)
			stats[function].total += clock + idle - frame.start;
		if (i + 1 < depth)
			continue;
		stats[function].self += idle;
		if ((path = find_path(calls, frame.path)))
			path->stats.self += idle;
	}
}

static void report_function(struct calls *calls, uint32_t number, struct function_stats now,
			    struct recording *rec, double ns_per_unit)
{
	struct function_stats *reported = &calls->reported.items[number];
	uint64_t unresolved = calls->names->unresolved;
	struct row_value value = {
		.count = advance(&reported->count, now.count),
		.total_ns = to_ns(advance(&reported->total, now.total), ns_per_unit),
		.self_ns = to_ns(advance(&reported->self, now.self), ns_per_unit),
	};

	if (!value.count && !value.total_ns && !value.self_ns)
		return;
	rows_add(&rec->rows, &(struct row_key){ .function = names_function(calls->names, number) },
		 value);
	if (calls->names->unresolved != unresolved)
		recording_cut(rec, "unresolved_name", value.count);
}

struct resumed {
	struct calls *calls;
	struct recording *rec;
};

static bool report_resumptions(void *context, const void *key, const void *value)
{
	const struct resumed *resumed = context;
	struct calls *calls = resumed->calls;
	uint32_t number = *(const uint32_t *)key;
	uint64_t fresh = number < calls->resumed.count
				 ? advance(&calls->resumed.items[number], *(const uint64_t *)value)
				 : 0;

	if (!fresh)
		return false;
	rows_add(&resumed->rec->rows,
		 &(struct row_key){ .function = names_function(calls->names, number) },
		 (struct row_value){ .resumptions = fresh });
	recording_warn(resumed->rec,
		       "The time for which a generator or a coroutine is suspended is in no row, "
		       "and going on is counted as a resumption, not as a call.");
	return false;
}

static void report_paths(struct calls *calls, struct recording *rec, double ns_per_unit)
{
	for (struct path_entry *entry = calls->paths; entry; entry = entry->hh.next) {
		struct row_key key = { .stack = path_stack(calls, entry, MAX_DEPTH) };
		struct row_value value = { 0 };

		if (!key.stack)
			continue;
		value.count = advance(&entry->reported_count, entry->stats.count);
		value.self_ns =
			to_ns(advance(&entry->reported_self, entry->stats.self), ns_per_unit);
		if (value.count || value.self_ns)
			rows_add(&rec->paths, &key, value);
	}
}

static void report_outside(struct probes *probes, struct recording *rec, double ns_per_unit)
{
	const struct thread_state *thread;
	double seconds = 0;

	for (uint32_t slot = 0; (thread = probes_element(probes, "threads", slot)); slot++)
		seconds += (double)thread->outside * ns_per_unit / 1e9;
	if (seconds >= 0.001)
		recording_warn(rec,
			       "%.3f s went by outside the guest's frames, or in frames entered "
			       "before tracing began, and is in no row",
			       seconds);
}

void calls_drain(struct calls *calls, struct probes *probes, struct recording *rec,
		 double ns_per_unit, uint64_t until)
{
	const struct function_stats *map = probes_element(probes, "functions", 0);
	struct function_stats *stats;
	size_t count;

	if (calls->settings->paths)
		probes_each_entry(probes, "paths", read_path, calls);
	probes_consume(probes);
	count = probes_shared(probes)->functions + 1;
	if (count < names_function_limit(calls->names))
		count = names_function_limit(calls->names);
	if (count > calls->settings->function_slots)
		count = calls->settings->function_slots;
	if (!map)
		return;
	/* Closed frames first: one that closes meanwhile is then missed for now, not counted twice.
	 */
	stats = xmemdup(map, count * sizeof(*stats));
	for (uint32_t slot = 0; slot < calls->settings->thread_slots; slot++)
		add_open_frames(calls, probes, slot, stats, count, until);
	if (until)
		report_outside(probes, rec, ns_per_unit);
	probes_consume(probes);
	while (calls->reported.count < count) {
		vec_push(&calls->reported, (struct function_stats){ 0 });
		vec_push(&calls->resumed, 0);
	}
	probes_each_entry(probes, "resumptions", report_resumptions,
			  &(struct resumed){ calls, rec });
	for (uint32_t number = 0; number < count; number++)
		report_function(calls, number, stats[number], rec, ns_per_unit);
	report_paths(calls, rec, ns_per_unit);
	free(stats);
}

void calls_free(struct calls *calls)
{
	vec_free(&calls->reported);
	vec_free(&calls->resumed);
	hash_free(calls->paths, free);
}
