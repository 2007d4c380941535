#include "serve/places.h"

#include <math.h>

#include "base/clock.h"
#include "output/breakdown.h"
#include "output/words.h"

#define OTHER "other"
/* A series gives way once it has not been among the hottest for so long, to one so much hotter. */
#define COLD_NS (5 * NS_PER_SECOND)
#define HOTTER 2
/* Each change is a new series to Prometheus. All places may change hands once in this time. */
#define TURNOVER_NS (600 * NS_PER_SECOND)
#define REMEMBERED 8 /* retired series for each place */

struct contender {
	char *labels;
	struct row_value value;
	double weight;
};

static char *row_labels(enum command command, const struct row_key *key)
{
	const struct frame *function = key->function ?: &(struct frame){ .name = "[unknown]" };
	char line[16] = "";

	if (command == COMMAND_OPS)
		return LABELS({ "opcode", key->op ?: "[unknown]" });
	if (command == COMMAND_EXITS)
		return LABELS({ "reason", key->reason }, { "opcode", key->op });
	if (function->line)
		snprintf(line, sizeof(line), "%u", function->line);
	return LABELS({ "function", function->name }, { "file", function->file }, { "line", line },
		      { function->variant ? "variant" : NULL, function->variant });
}

static int heaviest_first(const void *left, const void *right)
{
	const struct contender *a = left, *b = right;

	return (a->weight < b->weight) - (a->weight > b->weight) ?: strcmp(a->labels, b->labels);
}

/* A function is hot by its calls or by its time. */
static struct contender *rank(const struct recording *rec, size_t *count)
{
	struct row_value whole = rows_total(&rec->rows);
	struct contender *all;
	struct rows sums = { 0 };

	breakdown_sum(&sums, rec, PART_OP | PART_REASON | PART_FUNCTION);
	all = xcalloc(rows_count(&sums), sizeof(*all));
	*count = 0;
	rows_each(row, &sums)
		all[(*count)++] =
			(struct contender){ row_labels(rec->command, &row->key), row->value,
					    fmax(share_of(row->value.count, whole.count),
						 share_of(row->value.self_ns, whole.self_ns)) };
	qsort(all, *count, sizeof(*all), heaviest_first);
	rows_free(&sums);
	return all;
}

static struct series *place_of(const struct places *places, const char *labels)
{
	struct series *series = series_find(*places->counts, labels);

	return series && !series->is_retired ? series : NULL;
}

static void weigh_holders(struct places *places, const struct contender *all, size_t count,
			  uint64_t now)
{
	for (struct series *series = *places->counts; series; series = series->hh.next)
		series->weight = 0;
	for (size_t i = 0; i < count; i++) {
		struct series *series = place_of(places, all[i].labels);

		if (series)
			series->weight += all[i].weight;
		if (series && i < places->most)
			series->hot_at = now;
	}
}

static const struct series *coldest(const struct places *places, const char *other, uint64_t now)
{
	const struct series *found = NULL;

	for (const struct series *series = *places->counts; series; series = series->hh.next)
		if (!series->is_retired && series->hot_at + COLD_NS <= now &&
		    strcmp(series->labels, other) != 0 &&
		    (!found || series->weight < found->weight ||
		     (series->weight == found->weight && series->hot_at < found->hot_at)))
			found = series;
	return found;
}

static bool make_room(struct places *places, double weight, const char *other, uint64_t now)
{
	const struct series *cold;

	if (places->taken < places->most) {
		places->taken++;
		return true;
	}
	cold = places->changes < (double)places->most ? coldest(places, other, now) : NULL;
	if (!cold || weight <= HOTTER * cold->weight)
		return false;
	if (places->times)
		series_retire(places->times, cold->labels, other, REMEMBERED * places->most);
	series_retire(places->counts, cold->labels, other, REMEMBERED * places->most);
	places->changes++;
	return true;
}

static void add_value(struct places *places, const char *labels, struct row_value value)
{
	series_add(places->counts, labels, value.count);
	if (places->times)
		series_add(places->times, labels, value.self_ns);
}

void places_add(struct places *places, const struct recording *rec, uint64_t now)
{
	const struct frame rest = { .name = OTHER };
	char *other = row_labels(
		rec->command, &(struct row_key){ .op = OTHER, .reason = OTHER, .function = &rest });
	size_t count;
	struct contender *all = rank(rec, &count);
	bool is_open = true; /* those after one that found no room are lighter still */

	places->changes =
		fmax(places->changes -
			     (double)places->most * (double)(now - places->judged_at) / TURNOVER_NS,
		     0);
	places->judged_at = now;
	add_value(places, other, (struct row_value){ 0 });
	weigh_holders(places, all, count, now);
	for (struct contender *row = all; row < all + count; row++) {
		if (is_open && !place_of(places, row->labels) &&
		    (is_open = make_room(places, row->weight, other, now)))
			series_get(places->counts, row->labels)->hot_at = now;
		add_value(places, place_of(places, row->labels) ? row->labels : other, row->value);
		free(row->labels);
	}
	free(all);
	free(other);
}
