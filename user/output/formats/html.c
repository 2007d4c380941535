/* One page that needs no network: the summary, sortable tables and a flame graph. */
#include "output/breakdown.h"
#include "output/diff.h"
#include "output/formats/listings.h"
#include "output/formats/markup.h"
#include "output/summary.h"
#include "output/words.h"
#include "output/format.h"

WEB_FILE(page_script, "page.js");
WEB_FILE(page_style, "page.css");

#define MAIN_ROWS 1000
#define MINOR_ROWS 300

static const char *const cell_classes[] = {
	[CELL_NUMBER] = "number", [CELL_NAME] = "name", [CELL_PLACE] = "place",
	[CELL_SENTENCE] = "name", [CELL_BAR] = "bar",
};

/* Takes `facts`. */
static void put_facts(FILE *out, fact_list facts)
{
	fputs("<dl>\n", out);
	vec_each(fact, &facts) {
		fprintf(out, "<dt>%s</dt><dd class=\"%s\">", fact->label, fact->label);
		put_markup(out, "", fact->text);
		fputs("</dd>\n", out);
	}
	fputs("</dl>\n", out);
	facts_free(&facts);
}

/* Takes `text`. */
static void put_sentence(FILE *out, char *text)
{
	put_markup(out, "<p>", text);
	fputs("</p>\n", out);
	free(text);
}

static void put_cell(FILE *out, const struct cell *cell)
{
	fprintf(out, "<td class=\"%s\"", cell_classes[cell->kind]);
	if (cell->kind == CELL_NUMBER)
		fprintf(out, " data-value=\"%.15g\"", cell->value);
	put_markup(out, ">", cell->text);
	if (cell->kind == CELL_BAR)
		fprintf(out, "<div style=\"width: %.1f%%\"></div>", cell->value * 100);
	fputs("</td>", out);
}

static void put_table(FILE *out, const struct table *table)
{
	if (!table->columns)
		return;
	fprintf(out,
		"<section><header><h2>%s</h2>"
		"<input type=\"search\" placeholder=\"Filter rows\" aria-label=\"Filter rows\">"
		"<button class=\"copy\">Copy as Markdown</button></header>\n"
		"<div class=\"scroll\"><table><thead><tr>",
		table->title);
	for (size_t i = 0; i < table->columns; i++) {
		const struct cell *cell = &table->cells.items[i];

		fprintf(out,
			*cell->heading ? "<th class=\"%s\"><button>%s</button></th>"
				       : "<th class=\"%s\">%s</th>",
			cell_classes[cell->kind], cell->heading);
	}
	fputs("</tr></thead><tbody>\n", out);
	for (size_t i = 0; i < table->cells.count; i += table->columns) {
		fputs("<tr>", out);
		for (size_t column = 0; column < table->columns; column++)
			put_cell(out, &table->cells.items[i + column]);
		fputs("</tr>\n", out);
	}
	fputs("</tbody></table></div>\n<p class=\"note filtered\" role=\"status\"></p>\n", out);
	if (table->omitted)
		fprintf(out, "<p class=\"note\">And %s smaller rows; the JSON has all.</p>\n",
			say_count(table->omitted).text);
	fputs("</section>\n", out);
}

static void write_html(FILE *out, const struct recording *rec, const struct render_options *options)
{
	table_list tables = options->base ? diff_tables(rec, options->base, MINOR_ROWS)
					  : breakdown_tables(rec, MAIN_ROWS, MINOR_ROWS, false);
	char *title = say_title(rec);

	put_markup(out,
		   "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
		   "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		   "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		   "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n<title>",
		   title);
	fprintf(out, "</title>\n<style>%s</style></head>\n", page_style);
	put_markup(out, "<body><h1>", title);
	fputs("</h1>\n", out);
	if (options->base)
		put_sentence(out, diff_total(rec, options->base));
	if (options->base && !tables.count)
		put_sentence(out, xstrdup(NO_CHANGE));
	put_facts(out, summary_facts(rec));
	if (options->base) {
		fputs("<p>Compared with this base:</p>\n", out);
		put_facts(out, summary_facts_after(options->base, rec));
	} else if (!rows_count(&rec->rows)) {
		put_sentence(out, summary_emptiness(rec));
	}
	fputs("<section><header><h2>Flame graph</h2></header><div class=\"scroll graph\">\n", out);
	put_flame_graph(out, rec, options->base, false);
	fputs("</div></section>\n", out);
	if (!options->base)
		put_listings(out, rec);
	vec_each(table, &tables)
		put_table(out, table);
	fprintf(out, "<script>\n%s</script></body></html>\n", page_script);
	free(title);
	tables_free(&tables);
}

const struct format format_html = {
	.name = "html",
	.extensions = { ".html", ".htm" },
	.paths = true,
	.diff = true,
	.summary = true,
	.write = write_html,
};
