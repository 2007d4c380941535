#include "output/diff.h"

#include <math.h>

#include "output/breakdown.h"
#include "output/profile.h"
#include "output/words.h"

#define LEAST_CHANGE 0.00005 /* what rounds to 0.01 points */

/* Sums of one recording, by what is compared. */
struct shares {
	struct rows weights;
	uint64_t total;
};

struct change {
	const struct row_key *key;
	double before, after;
};
typedef VEC(struct change) change_list;

/* Lines are left out: an edit between the two runs moves them. */
static struct shares sum_shares(const struct recording *rec, unsigned parts)
{
	struct shares shares = { 0 };
	struct rows sums = { 0 };

	breakdown_sum(&sums, rec, parts);
	rows_each(row, &sums) {
		struct row_key key = row->key;

		if (key.function)
			key.function = without_line(rec->symbols, key.function);
		rows_add(&shares.weights, &key,
			 (struct row_value){ .count = profile_weight(rec, row) });
	}
	shares.total = rows_total(&shares.weights).count;
	rows_free(&sums);
	return shares;
}

static double share_in(const struct shares *shares, const struct row_key *key)
{
	return share_of(count_of(&shares->weights, key), shares->total);
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	double order = fabs(b->after - b->before) - fabs(a->after - a->before);

	return (order > 0) - (order < 0);
}

/* The rows whose share is larger in `more` than in `less`; `grew` says which of them is newer. */
static change_list find_changes(const struct shares *more, const struct shares *less, bool grew)
{
	change_list changes = { 0 };

	rows_each(row, &more->weights) {
		double high = share_in(more, &row->key), low = share_in(less, &row->key);

		if (high - low >= LEAST_CHANGE)
			vec_push(&changes, (struct change){ &row->key, grew ? low : high,
							    grew ? high : low });
	}
	if (changes.count)
		qsort(changes.items, changes.count, sizeof(*changes.items), compare_changes);
	return changes;
}

/* Takes `changes`. */
static void add_table(table_list *tables, const char *title, change_list changes, unsigned parts,
		      size_t limit)
{
	struct table table = { .title = title,
			       .omitted = changes.count > limit ? changes.count - limit : 0 };

	for (size_t i = 0; i < changes.count - table.omitted; i++) {
		const struct change *change = &changes.items[i];
		double points = (change->after - change->before) * 100;
		char text[32];

		snprintf(text, sizeof(text), "%+.2f", points);
		table_add(&table, CELL_NUMBER, "points", text, points);
		table_add(&table, CELL_NUMBER, "base", say_share(change->before).text,
			  change->before);
		table_add(&table, CELL_NUMBER, "now", say_share(change->after).text, change->after);
		table_add(&table, CELL_BAR, "", "",
			  (change->after - change->before) /
				  (changes.items->after - changes.items->before));
		breakdown_add_names(&table, change->key, parts);
		table_end_row(&table);
	}
	if (changes.count)
		vec_push(tables, table);
	vec_free(&changes);
}

table_list diff_tables(const struct recording *rec, const struct recording *base, size_t limit)
{
	unsigned wanted = PART_REASON | PART_OP | PART_NEXT | PART_FUNCTION;
	unsigned used = parts_in_use(rec) | parts_in_use(base);
	unsigned parts = (used & wanted) | (used & PART_STACK ? PART_LEAF : 0);
	struct shares now = sum_shares(rec, parts), before = sum_shares(base, parts);
	bool timed = rec->command == COMMAND_CALLS;
	table_list tables = { 0 };

	add_table(&tables, timed ? "Grew, by share of self time" : "Grew, by share",
		  find_changes(&now, &before, true), parts, limit);
	add_table(&tables, timed ? "Shrank, by share of self time" : "Shrank, by share",
		  find_changes(&before, &now, false), parts, limit);
	rows_free(&now.weights);
	rows_free(&before.weights);
	return tables;
}
