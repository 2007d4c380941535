#include "output/operands.h"

#include "model/sources.h"
#include "output/words.h"

#define MOST_NAMED 5

typedef VEC(const struct row *) row_list;

/* The one operand in which the rows differ; -1 if several do. A lone operand counts as one. */
static int varying_operand(const row_list *rows)
{
	const struct operands *first = rows->items[0]->key.operands;
	int varying = -1, count = 0;

	for (int i = 0; i < MOST_OPERANDS; i++)
		vec_each(row, rows)
			if ((*row)->key.operands->types[i] != first->types[i] && varying != i) {
				varying = i;
				count++;
			}
	if (!count && !first->types[1])
		return 0;
	return count == 1 ? varying : -1;
}

static void put_context(FILE *out, const struct operands *operands, int varying)
{
	struct operands pattern = *operands;
	char *text;

	if (operands->types[1]) {
		pattern.types[varying] = "_";
		text = say_operands(&pattern);
		fprintf(out, "; in (%s)", text);
		free(text);
	} else if (operands->member) {
		fprintf(out, "; for %s", operands->member);
	}
}

/* The rows are of one instruction, largest first. */
static char *say_met(const row_list *rows, uint64_t total)
{
	int varying = varying_operand(rows);
	char *text = NULL;
	size_t size;
	FILE *out = xmemstream(&text, &size);

	fprintf(out, "saw %zu %s%s:", rows->count, varying < 0 ? "combination" : "class",
		rows->count == 1 ? ""
		: varying < 0	 ? "s"
				 : "es");
	for (size_t i = 0; i < rows->count && i < MOST_NAMED; i++) {
		const struct row *row = rows->items[i];
		char *all = say_operands(row->key.operands);

		fprintf(out, varying < 0 ? "%s (%s) %.3g%%" : "%s %s %.3g%%", i ? "," : "",
			varying < 0 ? all : row->key.operands->types[varying] ?: "none",
			100 * share_of(row->value.count, total));
		free(all);
	}
	fputs(rows->count > MOST_NAMED ? ", and more" : "", out);
	if (varying >= 0)
		put_context(out, rows->items[0]->key.operands, varying);
	xmemstream_close(out);
	return text;
}

static struct row_key place_of(const struct row_key *key)
{
	return (struct row_key){ key->op, .next = key->operands->member,
				 .function = row_line(key) };
}

static void add_row(struct table *table, const struct row *place, const row_list *met)
{
	char *sentence = say_met(met, place->value.count);

	table_add(table, CELL_NUMBER, "exits", say_count(place->value.count).text,
		  place->value.count);
	table_add(table, CELL_NAME, "opcode", place->key.op ?: "[unknown]", 0);
	table_add_frame(table, place->key.function);
	table_add(table, CELL_SENTENCE, "operands", sentence, 0);
	table_end_row(table);
	free(sentence);
}

struct table operands_table(const struct recording *rec, size_t limit)
{
	struct table table = { .title = "What the instructions met" };
	struct rows places = { 0 }, details = { 0 };
	const struct row **by_place, **by_detail;

	rows_each(row, &rec->rows) {
		struct row_key key;

		if (!row->key.operands)
			continue;
		key = place_of(&row->key);
		rows_add(&places, &key, row->value);
		key.operands = row->key.operands;
		rows_add(&details, &key, row->value);
	}
	by_place = rows_sorted(&places);
	by_detail = rows_sorted(&details);
	table.omitted = rows_count(&places) > limit ? rows_count(&places) - limit : 0;
	for (size_t i = 0; i < rows_count(&places) - table.omitted; i++) {
		const struct row_key *place = &by_place[i]->key;
		row_list met = { 0 };

		for (const struct row **row = by_detail; row < by_detail + rows_count(&details);
		     row++)
			if ((*row)->key.function == place->function &&
			    (*row)->key.op == place->op && (*row)->key.next == place->next)
				vec_push(&met, *row);
		if (met.count)
			add_row(&table, by_place[i], &met);
		vec_free(&met);
	}
	free(by_place);
	free(by_detail);
	rows_free(&places);
	rows_free(&details);
	return table;
}
