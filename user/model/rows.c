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
	return interner_find(&rows->table, key, sizeof(*key));
}

uint64_t rows_count_of(const struct rows *rows, const struct row_key *key)
{
	const struct row *row = rows_find(rows, key);

	return row ? row->value.count : 0;
}

void rows_add(struct rows *rows, const struct row_key *key, struct row_value value)
{
	size_t before = rows->table.count;
	struct row *row = intern_entry(&rows->table, key, sizeof(*key), sizeof(*row));

	if (rows->table.count > before) {
		*(rows->last ? &rows->last->next : &rows->first) = row;
		rows->last = row;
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
	return rows->table.count;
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

int rows_by_count(const void *left, const void *right, void *context)
{
	const struct row *a = *(const struct row *const *)left;
	const struct row *b = *(const struct row *const *)right;
	int order = COMPARE(b->value.count, a->value.count);

	(void)context;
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

/* What decides most comparisons, side by side: following a row's pointers would miss the cache. */
struct sort_key {
	uint64_t count;
	char name[16]; /* the start of the first text that is compared, if that is a frame's name */
	const struct row *row;
};

static struct sort_key sort_key_of(const struct row *row)
{
	const struct row_key *key = &row->key;
	const struct frame *frame = key->function ?: key->stack ? key->stack->frame : NULL;
	struct sort_key sort_key = { row->value.count, .row = row };

	if (frame && !key->reason && !key->op && !key->next && !key->instruction &&
	    !key->operands) {
		sort_key.name[0] = key->function ? 2 : 1;
		memcpy(sort_key.name + 1, frame->name,
		       strnlen(frame->name, sizeof(sort_key.name) - 1));
	}
	return sort_key;
}

static int compare_sort_keys(const void *left, const void *right)
{
	const struct sort_key *a = left, *b = right;
	int order = COMPARE(b->count, a->count);

	if (!order && a->name[0] && b->name[0])
		order = memcmp(a->name, b->name, sizeof(a->name));
	return order ?: rows_by_count(&a->row, &b->row, NULL);
}

const struct row **rows_sorted(const struct rows *rows)
{
	const struct row **sorted = xcalloc(rows_count(rows), sizeof(*sorted));
	struct sort_key *keys = xcalloc(rows_count(rows), sizeof(*keys));
	size_t count = 0;

	rows_each(row, rows)
		keys[count++] = sort_key_of(row);
	qsort(keys, count, sizeof(*keys), compare_sort_keys);
	for (size_t i = 0; i < count; i++)
		sorted[i] = keys[i].row;
	free(keys);
	return sorted;
}

/* Whenever twice the limit have gathered, the later half goes, and sets the bar for the rest. */
const struct row **rows_first(const struct rows *rows, size_t limit, row_order *order,
			      void *context)
{
	const struct row **kept = xcalloc(rows_count(rows), sizeof(*kept)), *bar = NULL;
	size_t count = 0;

	rows_each(row, rows) {
		if (bar && order(&row, &bar, context) >= 0)
			continue;
		kept[count++] = row;
		if (count / 2 > limit) {
			qsort_r(kept, count, sizeof(*kept), order, context);
			bar = kept[count = limit];
		}
	}
	qsort_r(kept, count, sizeof(*kept), order, context);
	return kept;
}

void rows_free(struct rows *rows)
{
	interner_free(&rows->table);
	*rows = (struct rows){ 0 };
}
