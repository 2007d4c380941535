#include "output/formats/listings.h"

#include "output/formats/markup.h"
#include "output/listing.h"
#include "output/words.h"

#define MOST_LISTINGS 200

static void put_listing(FILE *out, const struct listing *listing, const struct recording *rec,
			uint64_t total, bool is_shown)
{
	char *name = say_name(listing->function), *heading = say_listing(listing, rec, total);

	fprintf(out, "<div class=\"listing\" data-line=\"%u\"%s>", listing->function->line,
		is_shown ? "" : " hidden");
	put_markup(out, "<i hidden>", name);
	put_markup(out, "</i><i hidden>", listing->function->file);
	put_markup(out, "</i><h3>", heading);
	fputs("</h3>", out);
	if (listing->caveat)
		fprintf(out, "<p class=\"note\">Warning: %s.</p>", listing->caveat);
	fputs("<pre class=\"scroll\">", out);
	vec_each(row, &listing->rows) {
		char *text = say_listing_row(row, total);

		put_markup(out,
			   row->kind == LISTING_INSTRUCTION ? "<span class=\"note\">"
			   : row->count			    ? "<span class=\"hot\">"
							    : "<span>",
			   text);
		fputs("</span>\n", out);
		free(text);
	}
	fputs("</pre></div>\n", out);
	free(heading);
	free(name);
}

void put_listings(FILE *out, const struct recording *rec)
{
	struct listings listings = listings_make(rec, NULL, MOST_LISTINGS);
	uint64_t total = rows_total(&rec->rows).count;

	if (!listings.all.count)
		return;
	fputs("<div id=\"source\"><header><h2>Source</h2>"
	      "<span class=\"note\">Click a frame or a row to see its function.</span></header>\n"
	      "<p class=\"note\" id=\"unlisted\" hidden>That function is not among those whose own "
	      "lines are the hottest.</p>\n",
	      out);
	vec_each(listing, &listings.all)
		put_listing(out, listing, rec, total, listing == listings.all.items);
	fputs("</div>\n", out);
	listings_free(&listings);
}
