/* A flame graph, root at the top. It holds a still picture for viewers that run no script, and the
 * tree as text, from which web/flame.js draws each zoom. */
#include <inttypes.h>
#include <math.h>

#include "output/formats/markup.h"
#include "output/summary.h"
#include "output/tree.h"
#include "output/words.h"
#include "output/format.h"

WEB_FILE(flame_script, "flame.js");
WEB_FILE(flame_style, "flame.css");

#define WIDTH 1200
#define TOP 78 /* below the title, the controls and the status line */
#define ROW 18
#define MOST_DRAWN 5000	  /* frames at one time; more than the deepest stack has */
#define MOST_KEPT 1000000 /* frames that zooming can reach */
#define WARM_SHADES 8
#define DIFF_STEPS 5 /* shades of red, and of blue */
#define WAIT_SHADE 20

struct flame {
	const struct recording *rec, *base;
	struct tree tree;
	double largest_change;
};

static double share(const struct flame *flame, const struct node *node, enum side side)
{
	return share_of(node->total[side], flame->tree.root.total[side]);
}

/* In a diff, the mean of both shares, so that what has gone is still there to see. */
static double width_of(const struct flame *flame, const struct node *node)
{
	const uint64_t *totals = flame->tree.root.total;

	return share_of(share(flame, node, SIDE_NOW) + share(flame, node, SIDE_BASE),
			!!totals[SIDE_NOW] + !!totals[SIDE_BASE]);
}

static double change_of(const struct flame *flame, const struct node *node)
{
	return share(flame, node, SIDE_NOW) - share(flame, node, SIDE_BASE);
}

/* The number of a class in flame.css. A function has the same colour wherever it is, unless it
 * mostly waits there. */
static int shade_of(const struct flame *flame, const struct node *node)
{
	const struct frame *function = profile_function(&flame->tree.profile, node->key.function);
	unsigned hash = 0;

	if (flame->base)
		return WARM_SHADES + 1 + DIFF_STEPS +
		       lround(DIFF_STEPS * change_of(flame, node) / flame->largest_change);
	if (node->waiting > node->total[SIDE_NOW] / 2)
		return WAIT_SHADE + !!node->child;
	if (!node->child && !function->file &&
	    (flame->rec->command == COMMAND_EXITS || flame->rec->command == COMMAND_OPS))
		return WARM_SHADES;
	for (const char *at = function->name; *at; at++)
		hash = hash * 31 + *at;
	return hash % WARM_SHADES;
}

/* The least width, from `least` up, that at most `most` frames have. */
static double least_width(const struct flame *flame, double least, size_t most)
{
	size_t by_halvings[65] = { 0 }, count = 0;

	for (const struct node *node = flame->tree.table; node; node = node->hh.next)
		if (width_of(flame, node) >= least)
			by_halvings[(int)fmin(64, fmax(0, ceil(-log2(width_of(flame, node)))))]++;
	for (int i = 0; i <= 64; i++)
		if ((count += by_halvings[i]) > most)
			return fmax(least, ldexp(1, 1 - i));
	return least;
}

static struct words say_weight(const struct flame *flame, uint64_t weight)
{
	return flame->rec->command == COMMAND_CALLS ? say_duration(weight) : say_count(weight);
}

static void put_box(FILE *out, const struct flame *flame, const struct node *node, double left,
		    size_t depth)
{
	const struct frame *function = profile_function(&flame->tree.profile, node->key.function);
	char *label = say_frame(function);

	fprintf(out, "<svg class=\"c%d\" x=\"%.3f%%\" y=\"%zu\" width=\"%.3f%%\" height=\"%d\">",
		shade_of(flame, node), left * 100, TOP + depth * ROW, width_of(flame, node) * 100,
		ROW);
	put_markup(out, "<title>", label);
	fprintf(out, ": %s", say_weight(flame, node->total[SIDE_NOW]).text);
	put_markup(out, ", ", say_share(share(flame, node, SIDE_NOW)).text);
	fputs("</title><rect width=\"100%\" height=\"100%\"/>", out);
	put_markup(out, "<text x=\"4\" y=\"13\">",
		   width_of(flame, node) * WIDTH < ROW ? "" : function->name);
	fputs("</text></svg>\n", out);
	free(label);
}

/* Draws the frames that are `least` wide, unless `out` is NULL. Returns the number of rows. */
static size_t put_boxes(FILE *out, const struct flame *flame, double least)
{
	VEC(double) lefts = { 0 }; /* by depth: where the next frame goes */
	const struct node *node = &flame->tree.root;
	size_t depth = 0, rows = 1;
	bool shown = true;

	vec_push(&lefts, 0);
	while ((node = tree_next(node, shown, &depth))) {
		double left = lefts.items[depth - 1];

		lefts.items[depth - 1] += width_of(flame, node);
		lefts.count = depth;
		vec_push(&lefts, left);
		shown = width_of(flame, node) >= least;
		if (shown && depth >= rows)
			rows = depth + 1;
		if (shown && out)
			put_box(out, flame, node, left, depth);
	}
	vec_free(&lefts);
	return rows;
}

/* One line for each function: name, tab, place. Then one for each frame, in depth-first order:
 * depth, function, shade, weight, and weight in the base. Returns how many frames were left out. */
static size_t put_data(FILE *out, const struct flame *flame)
{
	const struct node *node = &flame->tree.root;
	size_t depth = 0, left_out = HASH_COUNT(flame->tree.table);
	double least = least_width(flame, 0, MOST_KEPT);
	bool kept = true;

	fputs("<metadata id=\"functions\">", out);
	vec_each(function, &flame->tree.profile.functions.pointers) {
		char *name = say_name(*function), *place = say_place(*function);

		put_markup(out, "", name);
		put_markup(out, "\t", place);
		fputc('\n', out);
		free(name);
		free(place);
	}
	fprintf(out, "</metadata>\n<metadata id=\"tree\">0 -1 0 %" PRIu64 " %" PRIu64,
		node->total[SIDE_NOW], node->total[SIDE_BASE]);
	while ((node = tree_next(node, kept, &depth))) {
		kept = width_of(flame, node) >= least;
		left_out -= kept;
		if (kept)
			fprintf(out, "\n%zu %" PRIu64 " %d %" PRIu64 " %" PRIu64, depth,
				node->key.function, shade_of(flame, node), node->total[SIDE_NOW],
				node->total[SIDE_BASE]);
	}
	fputs("</metadata>\n", out);
	return left_out;
}

static void put_header(FILE *out, const struct flame *flame, size_t left_out)
{
	char *title = summary_line(flame->rec);

	put_markup(out, "<text id=\"title\" x=\"4\" y=\"18\">", title);
	fputs("</text>\n<text id=\"status\" x=\"4\" y=\"70\">", out);
	if (!flame->tree.root.child)
		fputs("Nothing was recorded. ", out);
	if (flame->base)
		fputs("Red grew and blue shrank, by share; a width is the mean of both shares. ",
		      out);
	else if (flame->rec->wall)
		fputs("Blue frames mostly wait. ", out);
	if (left_out)
		fprintf(out, "The %s narrowest frames are left out. ", say_count(left_out).text);
	if (recording_lost(flame->rec))
		fprintf(out, "%s events were lost. ", say_count(recording_lost(flame->rec)).text);
	fputs("</text>\n", out);
	free(title);
}

void put_flame_graph(FILE *out, const struct recording *rec, const struct recording *base)
{
	struct flame flame = { rec, base, .largest_change = 0.01 };
	double least;

	tree_build(&flame.tree, rec, base);
	for (const struct node *node = flame.tree.table; node; node = node->hh.next)
		flame.largest_change = fmax(flame.largest_change, fabs(change_of(&flame, node)));
	least = least_width(&flame, 1.0 / WIDTH, MOST_DRAWN);
	fprintf(out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" id=\"flame\" width=\"%d\" "
		"height=\"%zu\" "
		"data-top=\"%d\" data-row=\"%d\" data-most=\"%d\" "
		"data-unit=\"%s\"%s>\n<style>%s</style>\n"
		"<rect id=\"paper\" width=\"100%%\" height=\"100%%\"/>\n",
		WIDTH, TOP + (put_boxes(NULL, &flame, least) + 1) * ROW, TOP, ROW, MOST_DRAWN,
		rec->command == COMMAND_CALLS ? "ns" : unit_names[rec->unit],
		base ? " data-diff=\"yes\"" : "", flame_style);
	put_header(out, &flame, put_data(out, &flame));
	fprintf(out,
		"<g id=\"frames\"><svg class=\"all\" y=\"%d\" height=\"%d\"><rect width=\"100%%\" "
		"height=\"100%%\"/>"
		"<text x=\"4\" y=\"13\">all</text></svg>\n",
		TOP, ROW);
	put_boxes(out, &flame, least);
	fprintf(out, "</g>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
	tree_free(&flame.tree);
}

static void write_svg(FILE *out, const struct recording *rec, const struct render_options *options)
{
	fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", out);
	put_flame_graph(out, rec, options->base);
}

const struct format format_svg = {
	.name = "svg",
	.extensions = { ".svg" },
	.paths = true,
	.diff = true,
	.summary = true,
	.write = write_svg,
};
