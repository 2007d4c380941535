#include "output/diff.h"

#include <math.h>

#include "base/clock.h"
#include "output/breakdown.h"
#include "output/change.h"
#include "output/rates.h"
#include "output/words.h"

/* What is compared, with a weight in each recording. */
struct comparison {
	const struct recording *rec;
	unsigned parts;
	struct rows now, base, both;
	struct yardstick stick;
	size_t limit;
};

struct change {
	const struct row_key *key;
	double before, after;
};

enum view {
	VIEW_AMOUNT,
	VIEW_CALLS, /* their number, where the others go by self time */
	VIEW_GREW,
	VIEW_SHRANK,
	VIEW_COUNT,
};

static double weight_in(const struct rows *sums, const struct row_key *key, bool is_time)
{
	const struct row *row = rows_find(sums, key);

	return !row ? 0 : (double)(is_time ? row->value.self_ns : row->value.count);
}

/* False if it has no place in the view. */
static bool find_change(const struct comparison *all, const struct yardstick *stick, enum view view,
			struct change *change)
{
	double before = weight_in(&all->base, change->key, stick->is_time);
	double after = weight_in(&all->now, change->key, stick->is_time);

	if (view < VIEW_GREW) {
		*change = (struct change){ change->key, before * stick->scale, after };
		return change_in_amount(stick, before, after) != 0;
	}
	change->before = share_of(before, stick->base_total);
	change->after = share_of(after, stick->now_total);
	return change_in_share(stick, before, after) * (view == VIEW_GREW ? 1 : -1) > 0;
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

static struct words say_amount(bool is_time, double amount)
{
	if (is_time)
		return say_duration(amount);
	return say_count(amount < 0x1p64 ? (uint64_t)round(amount) : UINT64_MAX);
}

static void add_signed(struct table *table, const char *heading, bool is_time, double change)
{
	char *text =
		xasprintf("%c%s", change < 0 ? '-' : '+', say_amount(is_time, fabs(change)).text);

	table_add(table, CELL_NUMBER, heading, text, change);
	free(text);
}

/* What one sample stands for, or 0. */
static double sample_ns(const struct recording *rec)
{
	return rec->unit == UNIT_SAMPLES ? share_of(NS_PER_SECOND, rec->rate) : 0;
}

static void add_amounts(struct table *table, bool is_time, double each_ns,
			const struct change *change)
{
	add_signed(table, "change", is_time, change->after - change->before);
	table_add(table, CELL_NUMBER, "base", say_amount(is_time, change->before).text,
		  change->before);
	table_add(table, CELL_NUMBER, "now", say_amount(is_time, change->after).text,
		  change->after);
	if (each_ns > 0)
		add_signed(table, "in time", true, (change->after - change->before) * each_ns);
}

static void add_shares(struct table *table, const struct change *change)
{
	char *text = xasprintf("%+.2f", (change->after - change->before) * 100);

	table_add(table, CELL_NUMBER, "points", text, change->after - change->before);
	table_add(table, CELL_NUMBER, "base", say_share(change->before).text, change->before);
	table_add(table, CELL_NUMBER, "now", say_share(change->after).text, change->after);
	free(text);
}

static void add_table(table_list *tables, const struct comparison *all, enum view view)
{
	static const char *const titles[2][VIEW_COUNT] = {
		{ "Changed most, by count", NULL, "Grew, by share", "Shrank, by share" },
		{ "Changed most, by self time", "Called more or less often",
		  "Grew, by share of self time", "Shrank, by share of self time" },
	};
	struct table table = { .title = titles[all->stick.is_time][view] };
	struct yardstick stick = all->stick;
	VEC(struct change) changes = { 0 };

	stick.is_time &= view != VIEW_CALLS;
	rows_each(row, &all->both) {
		struct change change = { .key = &row->key };

		if (table.title && find_change(all, &stick, view, &change))
			vec_push(&changes, change);
	}
	if (!changes.count)
		return;
	qsort(changes.items, changes.count, sizeof(*changes.items), compare_changes);
	table.omitted = changes.count > all->limit ? changes.count - all->limit : 0;
	for (size_t i = 0; i < changes.count - table.omitted; i++) {
		if (view < VIEW_GREW)
			add_amounts(&table, stick.is_time, sample_ns(all->rec), &changes.items[i]);
		else
			add_shares(&table, &changes.items[i]);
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
				  .stick = yardstick_for(rec, base), .limit = limit };
	table_list tables = { 0 };

	breakdown_sum(&all.now, rec, all.parts);
	breakdown_sum(&all.base, base, all.parts);
	rows_merge(&all.both, &all.now);
	rows_merge(&all.both, &all.base);
	for (enum view view = 0; view < VIEW_COUNT; view++)
		add_table(&tables, &all, view);
	rows_free(&all.now);
	rows_free(&all.base);
	rows_free(&all.both);
	return tables;
}

static char *say_rate(const struct recording *rec)
{
	double rate = share_of((double)rows_total(&rec->rows).count, rec->seconds);

	return is_governed(rec) ? say_true_rate(true_rate_of(rec))
				: xasprintf("%s a second", say_amount(false, rate).text);
}

static char *say_rates(const struct recording *rec, const struct recording *base)
{
	char *before = say_rate(base), *after = say_rate(rec);
	char *text =
		xasprintf("The %s went from %s to %s. Not all were counted, so only shares are "
			  "compared.",
			  say_subject(rec), before, after);

	free(before);
	free(after);
	return text;
}

char *diff_total(const struct recording *rec, const struct recording *base)
{
	struct yardstick stick = yardstick_for(rec, base);
	double before = stick.base_total * stick.scale, each_ns = sample_ns(rec);
	bool is_chance =
		stick.is_sampled && !change_in_amount(&stick, stick.base_total, stick.now_total);
	char ratio[80] = "", more[160] = "";

	if (!stick.has_amounts)
		return say_rates(rec, base);
	if (before > 0)
		snprintf(ratio, sizeof(ratio), " (%.3g times as much%s)", stick.now_total / before,
			 is_chance ? ", which is within sampling error" : "");
	if (stick.is_time)
		snprintf(more, sizeof(more), " Calls went from %s to %s.",
			 say_count(rows_total(&base->rows).count).text,
			 say_count(rows_total(&rec->rows).count).text);
	else if (each_ns > 0 && base->rate)
		snprintf(more, sizeof(more), " That is from about %s to %s of %s time.",
			 say_duration(before * each_ns).text,
			 say_duration(stick.now_total * each_ns).text, rec->wall ? "wall" : "CPU");
	return xasprintf("The total went from %s to %s %s%s, seen in %s and in %s.%s%s",
			 say_amount(stick.is_time, before).text,
			 say_amount(stick.is_time, stick.now_total).text,
			 stick.is_time ? "of self time" : say_subject(rec), ratio,
			 say_duration(base->covered_seconds * 1e9).text,
			 say_duration(rec->covered_seconds * 1e9).text, more,
			 stick.scale != 1 ? " The base's samples are scaled to the same rate."
					  : "");
}
