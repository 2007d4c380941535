#include "output/table.h"

#include <string.h>

#include "base/text.h"
#include "output/paths.h"
#include "output/words.h"

#define BAR_COLUMNS 20
#define LEAST_BAR_COLUMNS 8
#define LEAST_NAME_COLUMNS 8
#define MOST_PADDING 48 /* one long name does not push every other row aside */
#define GAP 2

void table_add(struct table *table, enum cell_kind kind, const char *heading, const char *text,
	       double value)
{
	vec_push(&table->cells, (struct cell){ kind, heading, text_printable(text), value, NULL });
}

void table_add_frame(struct table *table, const struct frame *frame)
{
	char *name = frame ? say_name(frame) : NULL, *place = say_place(frame);

	table_add(table, CELL_NAME, "function", name ?: "[unknown]", 0);
	table_add(table, CELL_PLACE, "where", place, 0);
	table->cells.items[table->cells.count - 1].frame = frame;
	free(name);
	free(place);
}

void table_shorten_paths(struct table *table, const struct symbols *symbols)
{
	vec_each(cell, &table->cells) {
		struct frame brief;
		char *place;

		if (!cell->frame)
			continue;
		brief = frame_with_short_path(symbols, cell->frame);
		place = say_place(&brief);
		free(cell->text);
		cell->text = text_printable(place);
		free(place);
	}
}

void table_end_row(struct table *table)
{
	if (!table->columns)
		table->columns = table->cells.count;
}

void tables_free(table_list *tables)
{
	vec_each(table, tables) {
		vec_each(cell, &table->cells)
			free(cell->text);
		vec_free(&table->cells);
	}
	vec_free(tables);
}

void put_heading(FILE *out, const char *text, const struct render_options *options)
{
	fputs(options->color ? "\033[1m" : "", out);
	put_printable(out, text);
	fputs(options->color ? "\033[0m\n" : "\n", out);
}

/* Takes a column from the bar, or else from the widest name. False if none can spare one. */
static bool narrow(const struct table *table, size_t *widths)
{
	size_t *widest = NULL;

	for (size_t i = 0; i < table->columns; i++) {
		enum cell_kind kind = table->cells.items[i].kind;

		if (kind == CELL_BAR && widths[i] > LEAST_BAR_COLUMNS)
			return widths[i]--;
		if ((kind == CELL_NAME || kind == CELL_PLACE) &&
		    widths[i] > (widest ? *widest : LEAST_NAME_COLUMNS))
			widest = &widths[i];
	}
	return widest && (*widest)--;
}

static size_t *column_widths(const struct table *table, unsigned limit)
{
	size_t *widths = xcalloc(table->columns, sizeof(*widths));
	size_t most = limit ? limit : MOST_PADDING, sum = 0;

	for (size_t i = 0; i < table->cells.count; i++) {
		const struct cell *cell = &table->cells.items[i];
		size_t width = cell->kind == CELL_BAR ? BAR_COLUMNS : text_width(cell->text);

		if (cell->kind == CELL_SENTENCE)
			continue;
		if (width < strlen(cell->heading))
			width = strlen(cell->heading);
		if (width > most && cell->kind != CELL_NUMBER)
			width = most;
		if (width > widths[i % table->columns])
			widths[i % table->columns] = width;
	}
	for (size_t i = 0; i < table->columns; i++)
		sum += widths[i] + GAP;
	while (limit && sum > limit && narrow(table, widths))
		sum--;
	return widths;
}

/* These two return the columns that they took. */
static size_t put_bar(FILE *out, double value, size_t width, bool color)
{
	static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	size_t length = value * width * 8;

	fputs(color ? "\033[36m" : "", out);
	for (size_t i = 0; i < length / 8; i++)
		fputs("█", out);
	fprintf(out, "%s%s", eighths[length % 8], color ? "\033[0m" : "");
	return (length + 7) / 8;
}

static size_t put_cut(FILE *out, const char *text, enum cell_kind kind, size_t width)
{
	char *cut;

	/* A wide character may straddle the cut, hence the column to spare. */
	if (kind == CELL_PLACE)
		cut = xasprintf("…%s", text + text_fit(text, text_width(text) - width + 2));
	else
		cut = xasprintf("%.*s…", (int)text_fit(text, width - 1), text);
	fputs(cut, out);
	width = text_width(cut);
	free(cut);
	return width;
}

static void put_row(FILE *out, const struct cell *cells, size_t count, const size_t *widths,
		    bool headings, const struct render_options *options)
{
	size_t blanks = 0; /* owed, so that no line ends in them */

	for (size_t i = 0; i < count; i++) {
		const char *text = headings ? cells[i].heading : cells[i].text;
		bool bar = cells[i].kind == CELL_BAR && !headings;
		size_t width = text_width(text), room = widths[i];

		if (cells[i].kind == CELL_SENTENCE) {
			if (!headings)
				fprintf(out, "\n%*s%s", (int)widths[0] + 3 * GAP, "", text);
			break;
		}
		blanks += GAP;
		if (cells[i].kind == CELL_NUMBER) {
			blanks += room - width;
			room = width;
		}
		if (*text || bar) {
			fprintf(out, "%*s", (int)blanks, "");
			blanks = 0;
		}
		if (bar)
			width = put_bar(out, cells[i].value, room, options->color);
		else if (options->columns && width > room)
			width = put_cut(out, text, cells[i].kind, room);
		else
			fputs(text, out);
		blanks += room > width ? room - width : 0;
	}
	fputc('\n', out);
}

void table_print(FILE *out, const struct table *table, const struct render_options *options)
{
	size_t *widths;

	if (!table->columns)
		return;
	widths = column_widths(table, options->columns);
	fputc('\n', out);
	put_heading(out, table->title, options);
	put_row(out, table->cells.items, table->columns, widths, true, options);
	for (size_t i = 0; i < table->cells.count; i += table->columns)
		put_row(out, table->cells.items + i, table->columns, widths, false, options);
	if (table->omitted)
		fprintf(out, "  and %s more; --format json has all\n",
			say_count(table->omitted).text);
	free(widths);
}
