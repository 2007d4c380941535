#include "output/hottest.h"

#include "model/sources.h"
#include "output/numbering.h"

#define BIT_LENGTHS 65

struct sum {
	uint64_t alone, with_callees;
	const struct row *last; /* a stack counts once, however it recurs */
};

struct sums {
	struct numbering frames;
	VEC(struct sum) by_number;
};

static inline struct sum *sum_of(struct sums *sums, const struct frame *frame)
{
	size_t number = number_of(&sums->frames, frame);

	if (number >= sums->by_number.count)
		vec_push(&sums->by_number, (struct sum){ 0 });
	return &sums->by_number.items[number];
}

static int bit_length(uint64_t count)
{
	return count ? 64 - __builtin_clzll(count) : 0;
}

/* Takes `sums`. `rows` may have the row of what has no frame. */
static size_t keep_largest(struct rows *rows, struct sums *sums, size_t limit)
{
	size_t by_length[BIT_LENGTHS] = { 0 }, all = rows_count(rows) + sums->by_number.count;
	int least = BIT_LENGTHS;

	vec_each(sum, &sums->by_number)
		by_length[bit_length(sum->alone)]++;
	for (size_t kept = 0; least && kept < limit;)
		kept += by_length[--least];
	vec_each(sum, &sums->by_number) {
		size_t i = sum - sums->by_number.items;

		if (bit_length(sum->alone) >= least)
			rows_add(rows,
				 &(struct row_key){ .function = sums->frames.pointers.items[i] },
				 (struct row_value){ sum->alone, .total_ns = sum->with_callees });
	}
	vec_free(&sums->by_number);
	numbering_free(&sums->frames);
	return all;
}

static void add_frameless(struct rows *rows, uint64_t count)
{
	rows_add(rows, &(struct row_key){ 0 }, (struct row_value){ count, .total_ns = count });
}

size_t hottest_functions(struct rows *rows, const struct recording *rec, size_t limit)
{
	struct sums sums = { 0 };

	rows_each(row, &rec->rows) {
		uint64_t count = row->value.count;

		rows_prefetch_stack(row->next);
		if (!row->key.stack)
			add_frameless(rows, count);
		for (const struct stack *at = row->key.stack; at; at = at->caller) {
			struct sum *sum = sum_of(&sums, symbols_function(rec->symbols, at->frame));

			if (at == row->key.stack)
				sum->alone = add_saturating(sum->alone, count);
			if (sum->last != row)
				sum->with_callees = add_saturating(sum->with_callees, count);
			sum->last = row;
		}
	}
	return keep_largest(rows, &sums, limit);
}

size_t hottest_lines(struct rows *rows, const struct recording *rec, size_t limit)
{
	struct sums sums = { 0 };

	rows_each(row, &rec->rows) {
		const struct frame *line = row_line(&row->key);
		struct sum *sum = line ? sum_of(&sums, line) : NULL;

		if (sum)
			sum->alone = add_saturating(sum->alone, row->value.count);
		else
			add_frameless(rows, row->value.count);
	}
	return keep_largest(rows, &sums, limit);
}
