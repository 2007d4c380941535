/* The report for a terminal: tables, the commonest stacks, then the summary. */
#include "output/text/report.h"

#include <string.h>

#include "output/breakdown.h"
#include "output/diff.h"
#include "output/paths.h"
#include "output/summary.h"
#include "output/words.h"
#include "output/format.h"

static const struct limits {
	size_t rows, terminal_rows, minor_rows, stacks, frames;
} whole_limits = { 300, 40, 20, 10, 24 }, interval_limits = { 20, 15, 5, 3, 6 };

/* With `symbols`, paths are short. */
static void put_frames(FILE *out, const struct row_key *key, size_t limit,
		       const struct symbols *symbols)
{
	const struct stack *stack = key->stack;

	for (; stack && limit; stack = stack->caller, limit--) {
		struct frame shown =
			symbols ? frame_with_short_path(symbols, stack->frame) : *stack->frame;
		char *frame = say_frame(&shown);

		fputs("      ", out);
		put_printable(out, frame);
		fputc('\n', out);
		free(frame);
	}
	if (stack)
		fprintf(out, "      and %s more\n", say_count(stack->depth).text);
	if (key->truncated)
		fputs("      [truncated]\n", out);
}

/* Ends the line above a stack. */
static void put_cause(FILE *out, const struct recording *rec, const struct row_key *key)
{
	if (rec->command == COMMAND_EXITS) {
		char *label = say_exit(key);

		fputs("  ", out);
		put_printable(out, label);
		free(label);
	}
	if (key->operands) {
		char *operands = say_operands(key->operands);

		fputc(' ', out);
		put_printable(out, operands);
		free(operands);
	}
	if (key->activity) {
		char *state = say_activity(key->activity);

		fprintf(out, "  %s", state);
		free(state);
	}
	if (key->native) {
		fputs("  from ", out);
		put_printable(out, key->native);
	}
	fputc('\n', out);
}

static void put_stacks(FILE *out, const struct recording *rec, const struct limits *limits,
		       const struct render_options *options)
{
	uint64_t total = rows_total(&rec->rows).count;
	unsigned parts = PART_REASON | PART_OP | PART_STATE | PART_STACK;
	bool are_summed = !(parts_in_use(rec) & ~(parts | PART_LINE | PART_LEAF));
	struct rows sums = { 0 };
	const struct rows *stacks = are_summed ? &rec->rows : &sums;
	const struct row **sorted;
	size_t count;

	if (!are_summed)
		breakdown_sum(&sums, rec, parts);
	sorted = rows_first(stacks, limits->stacks, rows_by_count, NULL);
	count = rows_count(stacks);
	fputc('\n', out);
	put_heading(out, "Commonest stacks, innermost frame first", options);
	for (size_t i = 0; i < count && i < limits->stacks; i++) {
		uint64_t events = sorted[i]->value.count;

		fprintf(out, "  %s %s (%s)", say_count(events).text, unit_names[rec->unit],
			say_share(share_of(events, total)).text);
		put_cause(out, rec, &sorted[i]->key);
		put_frames(out, &sorted[i]->key, limits->frames, rec->symbols);
	}
	if (count > limits->stacks)
		fprintf(out, "  and %s more; --format json has all\n",
			say_count(count - limits->stacks).text);
	free(sorted);
	rows_free(&sums);
}

void put_summary(FILE *out, const struct recording *rec, const struct render_options *options)
{
	fact_list facts = summary_facts_after(rec, options->earlier);

	vec_each(fact, &facts) {
		bool loud = options->color && !strcmp(fact->label, "warning");

		fprintf(out, "%s%s:%*s%s%s\n", loud ? "\033[33m" : "", fact->label,
			12 - (int)strlen(fact->label), "", fact->text, loud ? "\033[0m" : "");
	}
	facts_free(&facts);
}

static void put_tables(FILE *out, table_list tables, const struct symbols *symbols,
		       const struct render_options *options)
{
	vec_each(table, &tables) {
		table_shorten_paths(table, symbols);
		table_print(out, table, options);
	}
	tables_free(&tables);
}

static void put_diff(FILE *out, const struct recording *rec, const struct render_options *options)
{
	table_list tables = diff_tables(rec, options->base, whole_limits.minor_rows);
	char *total = diff_total(rec, options->base);

	fprintf(out, "\n%s\n%s", total, tables.count ? "" : NO_CHANGE "\n");
	free(total);
	put_tables(out, tables, rec->symbols, options);
	fputc('\n', out);
	put_heading(out, "Base", options);
	put_summary(out, options->base,
		    &(struct render_options){ .color = options->color, .earlier = rec });
	fputc('\n', out);
	put_heading(out, "Now", options);
}

static void put_emptiness(FILE *out, const struct recording *rec)
{
	char *sentence = summary_emptiness(rec);

	fprintf(out, "\n%s\n", sentence);
	free(sentence);
}

static void put_rows(FILE *out, const struct recording *rec, const struct render_options *options)
{
	const struct limits *limits = options->interval ? &interval_limits : &whole_limits;
	size_t rows = options->columns ? limits->terminal_rows : limits->rows;

	if (!rows_count(&rec->rows))
		put_emptiness(out, rec);
	put_tables(out, breakdown_tables(rec, rows, limits->minor_rows, options->interval),
		   rec->symbols, options);
	if (parts_in_use(rec) & PART_STACK)
		put_stacks(out, rec, limits, options);
	fputc('\n', out);
}

static void write_text(FILE *out, const struct recording *rec, const struct render_options *options)
{
	char *title = say_title(rec);

	put_heading(out, title, options);
	if (options->base)
		put_diff(out, rec, options);
	else
		put_rows(out, rec, options);
	put_summary(out, rec, options);
	if (options->interval)
		fputc('\n', out);
	free(title);
}

void write_kept_event(FILE *out, const struct recording *rec, const struct kept_event *event)
{
	fprintf(out, "id %lu at %.6f s, thread %d", event->id, event->time_ns / 1e9, event->tid);
	put_cause(out, rec, &event->key);
	put_frames(out, &event->key, SIZE_MAX, NULL);
}

const struct format format_text = {
	.name = "text",
	.extensions = { ".txt" },
	.series = true,
	.diff = true,
	.summary = true,
	.write = write_text,
};
