/* One `name: count` line for each distinct name, largest first, and nothing else. */
#include <inttypes.h>

#include "output/words.h"
#include "output/format.h"

static char *row_name(const struct recording *rec, const struct row_key *key)
{
	const char *function = key->function ? key->function->name : "[unknown]";

	switch (rec->command) {
	case COMMAND_OPS:
		return xasprintf("%s%s%s%s%s", rec->by_function ? function : "",
				 rec->by_function ? " " : "", key->op ?: "[unknown]",
				 key->next ? " -> " : "", key->next ?: "");
	case COMMAND_CALLS:
		return xstrdup(function);
	case COMMAND_EXITS:
		return xstrdup(key->reason ?: key->op ?: "[unknown]");
	default:
		return xstrdup(key->stack ? key->stack->frame->name : "[unknown]");
	}
}

static void write_counts(FILE *out, const struct recording *rec,
			 const struct render_options *options)
{
	struct rows names = { 0 };
	const struct row **sorted;

	(void)options;
	rows_each(row, &rec->rows) {
		char *name = row_name(rec, &row->key);

		rows_add(&names, &(struct row_key){ .op = symbols_text(rec->symbols, name) },
			 row->value);
		free(name);
	}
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
