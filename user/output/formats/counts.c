/* One `name: count` line for each distinct name, largest first, and nothing else. */
#include <inttypes.h>

#include "base/text.h"
#include "output/format.h"
#include "output/functions.h"
#include "output/words.h"

static const struct frame *row_function(const struct recording *rec, const struct row_key *key)
{
	const struct frame *frame = key->stack ? key->stack->frame : key->function;

	return frame ? function_of(rec, frame) : symbols_frame(rec->symbols, (struct frame){ 0 });
}

static char *row_name(const struct recording *rec, const struct row_key *key, const char *function)
{
	if (rec->command == COMMAND_OPS)
		return xasprintf("%s%s%s%s%s", rec->by_function ? function : "",
				 rec->by_function ? " " : "", key->op ?: "[unknown]",
				 key->next ? " -> " : "", key->next ?: "");
	if (rec->command == COMMAND_EXITS)
		return xstrdup(key->reason ?: key->op ?: "[unknown]");
	return xstrdup(function);
}

/* The names are in the keys' `op`. */
static struct rows sum_by_name(const struct recording *rec)
{
	struct numbering functions = { 0 };
	struct rows sums = { 0 };
	const char **names;

	rows_each(row, &rec->rows)
		number_of(&functions, row_function(rec, &row->key));
	names = functions_name(&functions, rec->symbols, text_printable);
	rows_each(row, &rec->rows) {
		char *name = row_name(rec, &row->key,
				      names[number_of(&functions, row_function(rec, &row->key))]);

		rows_add(&sums, &(struct row_key){ .op = symbols_text(rec->symbols, name) },
			 row->value);
		free(name);
	}
	free(names);
	numbering_free(&functions);
	return sums;
}

static void write_counts(FILE *out, const struct recording *rec,
			 const struct render_options *options)
{
	struct rows names = sum_by_name(rec);
	const struct row **sorted;

	(void)options;
	sorted = rows_sorted(&names);
	for (size_t i = 0; i < rows_count(&names); i++) {
		put_printable(out, sorted[i]->key.op);
		fprintf(out, ": %" PRIu64 "\n", sorted[i]->value.count);
	}
	free(sorted);
	rows_free(&names);
}

const struct format format_counts = {
	.name = "counts",
	.extensions = { ".counts" },
	.series = true,
	.write = write_counts,
};
