#include "model/rows.h"

#include <string.h>

#include "base/mem.h"

_Static_assert(sizeof(struct row_key) == 10 * sizeof(void *) + 16, "the key is hashed: no padding");

const char *const tier_names[TIERS] = { "interpreted", "compiled", "builtin" };

static void add_value(struct row_value *sum, struct row_value value)
{
	sum->count = add_saturating(sum->count, value.count);
	sum->total_ns = add_saturating(sum->total_ns, value.total_ns);
	sum->self_ns = add_saturating(sum->self_ns, value.self_ns);
	sum->resumptions = add_saturating(sum->resumptions, value.resumptions);
	for (int i = 0; i < TIERS; i++)
		sum->tiers[i] = add_saturating(sum->tiers[i], value.tiers[i]);
}

const struct row *rows_find(const struct rows *rows, const struct row_key *key)
{
	struct row *row;

	HASH_FIND(hh, rows->table, key, sizeof(*key), row);
	return row;
}

uint64_t rows_count_of(const struct rows *rows, const struct row_key *key)
{
	const struct row *row = rows_find(rows, key);

	return row ? row->value.count : 0;
}

void rows_add(struct rows *rows, const struct row_key *key, struct row_value value)
{
	struct row *row = (struct row *)rows_find(rows, key);

	if (!row) {
		row = xcalloc(1, sizeof(*row));
		row->key = *key;
		HASH_ADD(hh, rows->table, key, sizeof(row->key), row);
	}
	add_value(&row->value, value);
}

void rows_merge(struct rows *into, const struct rows *from)
{
	rows_each(row, from)
		rows_add(into, &row->key, row->value);
}

size_t rows_count(const struct rows *rows)
{
	return HASH_COUNT(rows->table);
}

struct row_value rows_total(const struct rows *rows)
{
	struct row_value total = { 0 };

	rows_each(row, rows)
		add_value(&total, row->value);
	return total;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_texts(const char *a, const char *b)
{
	return a == b ? 0 : strcmp(a ? a : "", b ? b : "");
}

static int compare_frames(const struct frame *a, const struct frame *b)
{
	int order;

	if (a == b || !a || !b)
		return !!a - !!b;
	order = compare_texts(a->name, b->name) ?: compare_texts(a->file, b->file);
	order = order ?: compare_texts(a->variant, b->variant) ?: COMPARE(a->line, b->line);
	return order ?: COMPARE(a->first_line, b->first_line);
}

static int compare_stacks(const struct stack *a, const struct stack *b)
{
	for (; a && b && a != b; a = a->caller, b = b->caller)
		if (a->frame != b->frame)
			return compare_frames(a->frame, b->frame);
	return !!a - !!b;
}

static int compare_operands(const struct operands *a, const struct operands *b)
{
	int order = !!a - !!b;

	for (int i = 0; a && b && !order && i < MOST_OPERANDS; i++)
		order = compare_texts(a->types[i], b->types[i]);
	return order || !a ? order : compare_texts(a->member, b->member);
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = *(const struct row *const *)left;
	const struct row *b = *(const struct row *const *)right;
	int order = COMPARE(b->value.count, a->value.count);

	order = order ?: compare_texts(a->key.reason, b->key.reason);
	order = order ?: compare_texts(a->key.op, b->key.op);
	order = order ?: compare_texts(a->key.next, b->key.next);
	order = order ?: compare_frames(a->key.function, b->key.function);
	order = order ?: COMPARE(a->key.instruction, b->key.instruction);
	order = order ?: compare_operands(a->key.operands, b->key.operands);
	order = order ?: compare_stacks(a->key.stack, b->key.stack);
	order = order ?: compare_texts(a->key.native, b->key.native);
	order = order ?: COMPARE(a->key.activity, b->key.activity);
	order = order ?: COMPARE(a->key.pid, b->key.pid) ?: COMPARE(a->key.tid, b->key.tid);
	return order ?: compare_texts(a->key.thread, b->key.thread);
}

const struct row **rows_sorted(const struct rows *rows)
{
	const struct row **sorted = xcalloc(rows_count(rows), sizeof(*sorted));
	size_t count = 0;

	rows_each(row, rows)
		sorted[count++] = row;
	qsort(sorted, count, sizeof(*sorted), compare_rows);
	return sorted;
}

void rows_free(struct rows *rows)
{
	hash_free(rows->table, free);
}
