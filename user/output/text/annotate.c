#include "output/text/annotate.h"

#include "output/summary.h"
#include "output/table.h"
#include "output/text/report.h"
#include "output/words.h"

#define HOT_SHARE 0.05

static void put_listing(FILE *out, const struct listing *listing, const struct recording *rec,
			uint64_t total, const struct render_options *options)
{
	char *heading = say_listing(listing, rec, total);

	fputc('\n', out);
	put_heading(out, heading, options);
	free(heading);
	if (listing->caveat)
		fprintf(out, "  warning: %s\n", listing->caveat);
	vec_each(row, &listing->rows) {
		char *text = say_listing_row(row, total);
		const char *color = row->kind == LISTING_INSTRUCTION	       ? "\033[2m"
				    : share_of(row->count, total) >= HOT_SHARE ? "\033[31m"
									       : "";

		fprintf(out, "%s%s%s\n", options->color ? color : "", text,
			options->color && *color ? "\033[0m" : "");
		free(text);
	}
}

void write_listings(FILE *out, const struct recording *rec, const struct listings *listings,
		    const struct render_options *options)
{
	uint64_t total = rows_total(&rec->rows).count;
	char *title = say_title(rec), *emptiness = summary_emptiness(rec);

	put_heading(out, title, options);
	vec_each(listing, &listings->all)
		put_listing(out, listing, rec, total, options);
	if (listings->omitted)
		fprintf(out, "\nand %s more functions; --function picks one\n",
			say_count(listings->omitted).text);
	if (!listings->all.count)
		fprintf(out, "\n%s\n", total ? "No row has a line in a source file." : emptiness);
	fputc('\n', out);
	put_summary(out, rec, options);
	free(title);
	free(emptiness);
}
