#include "output/saved/merge.h"

#include <errno.h>
#include <math.h>

#include "output/words.h"

static const char *say_flags(const struct recording *rec)
{
	if (rec->wall)
		return " --wall";
	if (rec->grain)
		return rec->grain == GRAIN_LINE ? " --by line" : " --by instruction";
	if (rec->by_function)
		return rec->pairs ? " --by function --pairs" : " --by function";
	return rec->pairs ? " --pairs" : "";
}

int recordings_match(const struct recording *rec, const char *path, const struct recording *other,
		     const char *other_path, const char *verb, struct error *err)
{
	if (rec->command != other->command || rec->by_function != other->by_function ||
	    rec->grain != other->grain || rec->pairs != other->pairs || rec->wall != other->wall)
		return fail(err, -EINVAL,
			    "cannot %s recordings of different commands: %s is of `%s%s`, and %s "
			    "of `%s%s`",
			    verb, path, command_names[rec->command], say_flags(rec), other_path,
			    command_names[other->command], say_flags(other));
	if (rec->unit != other->unit)
		return fail(err, -EINVAL, "cannot %s different units: %s holds %s, and %s holds %s",
			    verb, path, say_subject(rec), other_path, say_subject(other));
	return 0;
}

/* Beside recordings that have call paths, one that has none must not vanish from the graph. */
static void give_paths(struct recording *rec)
{
	rows_each(row, &rec->rows) {
		struct row_key key = {
			.stack = symbols_stack(rec->symbols, row->key.function, NULL),
			.pid = row->key.pid,
			.truncated = 1,
		};

		rows_add(&rec->paths, &key,
			 (struct row_value){ row->value.count, .self_ns = row->value.self_ns });
	}
}

static void merge_targets(struct target_facts *into, const struct target_facts *from)
{
	if (into->pid == from->pid && into->pid) {
		into->exit_code = from->ended ? from->exit_code : into->exit_code;
		into->ended |= from->ended;
	} else {
		into->pid = 0;
		into->exit_code = into->exit_code == from->exit_code ? into->exit_code : -1;
		into->ended &= from->ended;
	}
	into->unverified |= from->unverified;
	into->unrated |= from->unrated;
	if (into->cgroup != from->cgroup)
		into->cgroup = NULL;
	if (into->vm != from->vm)
		into->vm = into->version = NULL;
	if (into->version != from->version)
		into->version = NULL;
	if (from->peak_rss_bytes > into->peak_rss_bytes)
		into->peak_rss_bytes = from->peak_rss_bytes;
}

/* Ids mean something within one run only, which a series in one file is. */
static void merge_recent(struct recording *into, const struct recording *from, bool same_run)
{
	if (!same_run) {
		into->recent.count = 0;
		return;
	}
	vec_each(event, &from->recent)
		if (!into->recent.count ||
		    event->id > into->recent.items[into->recent.count - 1].id)
			vec_push(&into->recent, *event);
}

static void merge(struct recording *into, struct recording *from, bool same_run)
{
	bool measured = into->probe_seconds >= 0 && from->probe_seconds >= 0;
	/* One run's windows say nothing of the time that another did not cover. */
	bool has_loads = same_run || (into->loads.windows && from->loads.windows);

	if (!rows_count(&into->paths) != !rows_count(&from->paths))
		give_paths(rows_count(&into->paths) ? from : into);
	if (into->source != from->source)
		recording_warn(into, "merged from the sources %s and %s",
			       source_names[into->source], source_names[from->source]);
	if (into->rate != from->rate) {
		recording_warn(into,
			       "merged from different sampling rates, so samples differ in weight");
		into->rate = 0;
	}
	into->threads |= from->threads;
	merge_targets(&into->target, &from->target);
	recording_merge(into, from);
	if (!measured)
		into->probe_seconds = -1;
	if (!has_loads)
		into->loads = (struct loads){ 0 };
}

/* The first intervals of a series may be from before the target had loaded a VM. */
static void adopt_kind(struct recording *rec, const struct recording *other)
{
	if (rec->target.vm || rows_count(&rec->rows) || rec->command != other->command)
		return;
	rec->source = other->source;
	rec->unit = other->unit;
	rec->rate = other->rate;
	rec->target.vm = other->target.vm;
	rec->target.version = other->target.version;
}

int recordings_merge(struct recording *into, const char *into_path, struct recording *from,
		     const char *from_path, bool same_file, struct error *err)
{
	int status;

	adopt_kind(into, from);
	adopt_kind(from, into);
	status = recordings_match(into, into_path, from, from_path, "merge", err);
	if (status)
		return status;
	if (fmax(into->seconds + from->seconds, into->covered_seconds + from->covered_seconds) >
	    MAX_SECONDS)
		return fail(err, -EFBIG, "cannot merge %s: the sum would span over %g seconds",
			    from_path, MAX_SECONDS);
	merge_recent(into, from, same_file && into->target.pid == from->target.pid);
	merge(into, from, same_file);
	return 0;
}

static bool has_stopped(const struct rows *rows)
{
	struct row_value sum = rows_total(rows);

	rows_each(row, rows)
		if (row->value.total_ns == UINT64_MAX)
			return true;
	return sum.count == UINT64_MAX || sum.self_ns == UINT64_MAX;
}

void recording_check_sums(struct recording *rec)
{
	if (!has_stopped(&rec->rows) && !has_stopped(&rec->paths) &&
	    recording_lost(rec) != UINT64_MAX)
		return;
	rec->exact = false;
	recording_warn(rec, "sums overflowed and are saturated at 2^64 - 1: those are too low, and "
			    "the shares are wrong");
}
