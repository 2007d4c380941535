#include "output/diff.h"

#include <math.h>

#include "output/breakdown.h"
#include "output/profile.h"
#include "output/words.h"

#define LEAST_POINTS 0.005 /* what rounds to 0.01 */
#define LEAST_NS 1000	   /* one trap takes about as long */
#define DEVIATIONS 2	   /* chance goes past this one time in twenty */

/* What is compared, with a weight in each recording. */
struct comparison {
	const struct recording *rec;
	unsigned parts;
	struct rows now, base, both;
	double now_total, base_total;
	double scale; /* of the base's samples, to the same time for each */
	size_t limit;
};

struct change {
	const struct row_key *key;
	double before, after;
};

enum view {
	VIEW_AMOUNT,
	VIEW_GREW,
	VIEW_SHRANK,
	VIEW_COUNT,
};

static double sum_weights(struct rows *weights, const struct recording *rec, unsigned parts)
{
	struct rows sums = { 0 };

	breakdown_sum(&sums, rec, parts);
	rows_each(row, &sums)
		rows_add(weights, &row->key,
			 (struct row_value){ .count = profile_weight(rec, row) });
	rows_free(&sums);
	return rows_total(weights).count;
}

static double base_scale(const struct recording *rec, const struct recording *base)
{
	return rec->unit == UNIT_SAMPLES && rec->rate && base->rate ? (double)rec->rate / base->rate
								    : 1;
}

/* A count of samples varies as a Poisson count does. */
static bool amount_differs(const struct comparison *all, double before, double after)
{
	double change = fabs(after - before * all->scale);

	if (all->rec->unit == UNIT_SAMPLES)
		return change > DEVIATIONS * sqrt((after + before) * all->scale);
	return change >= (all->rec->command == COMMAND_CALLS ? LEAST_NS : 1);
}

/* The test of two proportions. */
static bool share_differs(const struct comparison *all, double before, double after)
{
	double change = fabs(share_of(after, all->now_total) - share_of(before, all->base_total));
	double pooled = share_of(before + after, all->now_total + all->base_total);
	double variance = pooled * (1 - pooled) *
			  (share_of(1, all->now_total) + share_of(1, all->base_total));

	return change * 100 >= LEAST_POINTS &&
	       (all->rec->unit != UNIT_SAMPLES || change > DEVIATIONS * sqrt(variance));
}

/* False if it has no place in the view. */
static bool find_change(const struct comparison *all, enum view view, struct change *change)
{
	double before = rows_count_of(&all->base, change->key);
	double after = rows_count_of(&all->now, change->key);

	if (view == VIEW_AMOUNT) {
		*change = (struct change){ change->key, before * all->scale, after };
		return amount_differs(all, before, after);
	}
	change->before = share_of(before, all->base_total);
	change->after = share_of(after, all->now_total);
	return (change->after > change->before) == (view == VIEW_GREW) &&
	       share_differs(all, before, after);
}

static double size_of(const struct change *change)
{
	return fabs(change->after - change->before);
}

static int compare_changes(const void *left, const void *right)
{
	double order = size_of(right) - size_of(left);

	return (order > 0) - (order < 0);
}

static struct words say_amount(const struct recording *rec, double amount)
{
	if (rec->command == COMMAND_CALLS)
		return say_duration(amount);
	return say_count(amount < 0x1p64 ? (uint64_t)round(amount) : UINT64_MAX);
}

static void add_numbers(struct table *table, const struct recording *rec, enum view view,
			const struct change *change)
{
	double difference = change->after - change->before;
	bool amount = view == VIEW_AMOUNT;
	char *text = amount ? xasprintf("%c%s", difference < 0 ? '-' : '+',
					say_amount(rec, size_of(change)).text)
			    : xasprintf("%+.2f", difference * 100);

	table_add(table, CELL_NUMBER, amount ? "change" : "points", text, difference);
	table_add(table, CELL_NUMBER, "base",
		  (amount ? say_amount(rec, change->before) : say_share(change->before)).text,
		  change->before);
	table_add(table, CELL_NUMBER, "now",
		  (amount ? say_amount(rec, change->after) : say_share(change->after)).text,
		  change->after);
	free(text);
}

static void add_table(table_list *tables, const struct comparison *all, enum view view)
{
	static const char *const titles[2][VIEW_COUNT] = {
		{ "Changed most, by count", "Grew, by share", "Shrank, by share" },
		{ "Changed most, by self time", "Grew, by share of self time",
		  "Shrank, by share of self time" },
	};
	struct table table = { .title = titles[all->rec->command == COMMAND_CALLS][view] };
	VEC(struct change) changes = { 0 };

	rows_each(row, &all->both) {
		struct change change = { .key = &row->key };

		if (find_change(all, view, &change))
			vec_push(&changes, change);
	}
	if (!changes.count)
		return;
	qsort(changes.items, changes.count, sizeof(*changes.items), compare_changes);
	table.omitted = changes.count > all->limit ? changes.count - all->limit : 0;
	for (size_t i = 0; i < changes.count - table.omitted; i++) {
		add_numbers(&table, all->rec, view, &changes.items[i]);
		table_add(&table, CELL_BAR, "", "",
			  share_of(size_of(&changes.items[i]), size_of(changes.items)));
		breakdown_add_names(&table, changes.items[i].key, all->parts);
		table_end_row(&table);
	}
	vec_push(tables, table);
	vec_free(&changes);
}

table_list diff_tables(const struct recording *rec, const struct recording *base, size_t limit)
{
	unsigned wanted = PART_REASON | PART_OP | PART_NEXT | PART_FUNCTION;
	unsigned used = parts_in_use(rec) | parts_in_use(base);
	struct comparison all = { rec, (used & wanted) | (used & PART_STACK ? PART_LEAF : 0),
				  .scale = base_scale(rec, base), .limit = limit };
	table_list tables = { 0 };

	all.now_total = sum_weights(&all.now, rec, all.parts);
	all.base_total = sum_weights(&all.base, base, all.parts);
	rows_merge(&all.both, &all.now);
	rows_merge(&all.both, &all.base);
	for (enum view view = 0; view < VIEW_COUNT; view++)
		add_table(&tables, &all, view);
	rows_free(&all.now);
	rows_free(&all.base);
	rows_free(&all.both);
	return tables;
}

static double total_of(const struct recording *rec)
{
	return profile_weight(rec, &(struct row){ .value = rows_total(&rec->rows) });
}

char *diff_total(const struct recording *rec, const struct recording *base)
{
	double scale = base_scale(rec, base), before = total_of(base) * scale;
	char ratio[48] = "";

	if (before > 0)
		snprintf(ratio, sizeof(ratio), " (%.3g times as much)", total_of(rec) / before);
	return xasprintf("The total went from %s to %s %s%s, seen in %s and in %s.%s",
			 say_amount(rec, before).text, say_amount(rec, total_of(rec)).text,
			 rec->command == COMMAND_CALLS ? "of self time" : say_subject(rec), ratio,
			 say_duration(base->covered_seconds * 1e9).text,
			 say_duration(rec->covered_seconds * 1e9).text,
			 scale != 1 ? " The base's samples are scaled to the same rate." : "");
}
