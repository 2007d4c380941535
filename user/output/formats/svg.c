/* A flame graph, root at the top. It holds a still picture for viewers that run no script, and the
 * tree as text, from which web/flame.js draws each zoom. */
#include <inttypes.h>
#include <math.h>

#include "base/buffer.h"
#include "output/change.h"
#include "output/diff.h"
#include "output/formats/flame_notes.h"
#include "output/formats/markup.h"
#include "output/tree.h"
#include "output/words.h"
#include "output/format.h"

WEB_FILE(flame_script, "flame.js");
WEB_FILE(flame_style, "flame.css");

#define WIDTH 1200
#define ROW 18
#define MOST_DRAWN 5000	  /* frames at one time; more than the deepest stack has */
#define MOST_KEPT 1000000 /* frames that zooming can reach */
#define HALVINGS 64
#define WARM_SHADES 8
#define DIFF_STEPS 5 /* shades of red, and of blue */
#define WAIT_SHADE 20

/* What the colours of a diff show. */
enum scale {
	SCALE_AMOUNT,
	SCALE_SHARE,
	SCALES,
};

struct flame {
	const struct recording *rec, *base;
	struct tree tree;
	struct yardstick stick;
	double largest_change[SCALES];
	size_t by_halvings[HALVINGS +
			   1]; /* frames, by how many halvings of all reach their width */
	size_t top;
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

static double change_of(const struct flame *flame, const struct node *node, enum scale scale)
{
	return (scale == SCALE_AMOUNT && flame->stick.has_amounts ? change_in_amount
								  : change_in_share)(
		&flame->stick, (double)node->total[SIDE_BASE], (double)node->total[SIDE_NOW]);
}

static void survey(struct flame *flame)
{
	bool descend = true;

	for (struct node node = flame->tree.root; tree_next(&flame->tree, &node, descend);) {
		int halvings = (int)fmin(HALVINGS, fmax(0, ceil(-log2(width_of(flame, &node)))));

		descend = node.end - node.first > 1;
		flame->by_halvings[halvings] += 1 + (descend ? 0 : tree_chain(&flame->tree, &node));
		for (enum scale scale = 0; flame->base && scale < SCALES; scale++)
			flame->largest_change[scale] = fmax(flame->largest_change[scale],
							    fabs(change_of(flame, &node, scale)));
	}
}

/* The least width that at most `most` frames have, and how many are narrower. */
static double least_width(const struct flame *flame, size_t most, size_t *narrower)
{
	double least = 0;
	size_t count = 0;

	*narrower = 0;
	for (int i = 0; i <= HALVINGS; i++)
		if ((count += flame->by_halvings[i]) > most) {
			least = fmax(least, ldexp(1, 1 - i));
			*narrower += flame->by_halvings[i];
		}
	return least;
}

/* The number of a class in flame.css. A function has the same colour wherever it is, unless it
 * mostly waits there. In a diff, any change beyond chance has some colour. */
static int shade_of(const struct flame *flame, const struct node *node, enum scale scale)
{
	const struct frame *function = profile_function(&flame->tree.profile, node->function);
	enum command command = flame->rec->command;
	unsigned hash = 0;

	if (flame->base) {
		double change =
			share_of(change_of(flame, node, scale), flame->largest_change[scale]);

		return WARM_SHADES + 1 + DIFF_STEPS +
		       (int)copysign(ceil(DIFF_STEPS * fabs(change)), change);
	}
	if (node->waiting > node->total[SIDE_NOW] / 2)
		return WAIT_SHADE + node->has_children;
	if (!node->has_children &&
	    (command == COMMAND_EXITS || (command == COMMAND_OPS && !function->file)))
		return WARM_SHADES;
	for (const char *at = function->name; *at; at++)
		hash = hash * 31 + *at;
	return hash % WARM_SHADES;
}

static struct words say_weight(const struct flame *flame, uint64_t weight)
{
	return flame->rec->command == COMMAND_CALLS ? say_duration(weight) : say_count(weight);
}

static void put_box(FILE *out, const struct flame *flame, const struct node *node, double left)
{
	const struct frame *function = profile_function(&flame->tree.profile, node->function);
	char *label = say_frame(function);

	fprintf(out, "<svg class=\"c%d\" x=\"%.3f%%\" y=\"%zu\" width=\"%.3f%%\" height=\"%d\">",
		shade_of(flame, node, SCALE_AMOUNT), left * 100, flame->top + node->depth * ROW,
		width_of(flame, node) * 100, ROW);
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
	size_t rows = 1;
	bool shown = true;

	vec_push(&lefts, 0);
	for (struct node node = flame->tree.root; tree_next(&flame->tree, &node, shown);) {
		double left = lefts.items[node.depth - 1];

		lefts.items[node.depth - 1] += width_of(flame, &node);
		lefts.count = node.depth;
		vec_push(&lefts, left);
		shown = width_of(flame, &node) >= least;
		if (shown && node.depth >= rows)
			rows = node.depth + 1;
		if (shown && out)
			put_box(out, flame, &node, left);
	}
	vec_free(&lefts);
	return rows;
}

/* One line for each frame, in depth-first order: depth, function, shade and weight; in a diff, also
 * its weight in the base and its shade by share. Then one for each function: name, tab, place. */
static void put_data(FILE *out, const struct flame *flame, double least)
{
	struct node node = flame->tree.root;
	struct numbering functions = { 0 };
	struct buffer line = { 0 };
	bool kept = true;

	fprintf(out, "<metadata id=\"tree\">0 -1 0 %" PRIu64 " %" PRIu64, node.total[SIDE_NOW],
		node.total[SIDE_BASE]);
	while (tree_next(&flame->tree, &node, kept)) {
		uint64_t numbers[6] = { node.depth, [3] = node.total[SIDE_NOW],
					node.total[SIDE_BASE] };

		kept = width_of(flame, &node) >= least;
		if (!kept)
			continue;
		numbers[1] = number_of(&functions,
				       profile_function(&flame->tree.profile, node.function));
		numbers[2] = shade_of(flame, &node, SCALE_AMOUNT);
		numbers[5] = flame->base ? shade_of(flame, &node, SCALE_SHARE) : 0;
		line.count = 0;
		for (size_t i = 0; i < (flame->base ? 6 : 4); i++) {
			buffer_text(&line, i ? " " : "\n");
			buffer_number(&line, numbers[i], 10, 1);
		}
		fwrite(line.items, 1, line.count, out);
	}
	fputs("</metadata>\n<metadata id=\"functions\">", out);
	vec_each(function, &functions.pointers) {
		char *name = say_name(*function), *place = say_place(*function);

		put_markup(out, "", name);
		put_markup(out, "\t", place);
		fputc('\n', out);
		free(name);
		free(place);
	}
	fputs("</metadata>\n", out);
	numbering_free(&functions);
	vec_free(&line);
}

static void add_legend(fact_list *notes, const struct flame *flame, size_t left_out, bool alone)
{
	if (flame->base &&
	    (flame->largest_change[SCALE_AMOUNT] || flame->largest_change[SCALE_SHARE]))
		notes_add(notes, "legend",
			  xstrdup("Red grew, blue shrank, and grey changed by no more than chance "
				  "would "
				  "explain. A width is the mean of both shares."));
	else if (flame->base && alone)
		notes_add(notes, "legend", xstrdup(NO_CHANGE));
	else if (!flame->base && flame->rec->wall)
		notes_add(notes, "legend", xstrdup("Blue frames mostly wait."));
	if (!flame->tree.root.has_children)
		notes_add(notes, "legend", xstrdup("Nothing was recorded."));
	if (left_out)
		notes_add(notes, "legend",
			  xasprintf("The %s narrowest frames are left out.",
				    say_count(left_out).text));
}

void put_flame_graph(FILE *out, const struct recording *rec, const struct recording *base,
		     bool alone)
{
	/* An edit moves lines, so a diff goes without. */
	struct flame flame = { rec, base, .tree.profile.exits_have_lines = !base };
	fact_list notes = alone ? notes_of(rec, base) : (fact_list){ 0 };
	double least_drawn, least_kept;
	size_t left_out;

	tree_build(&flame.tree, rec, base);
	if (base) {
		flame.stick = yardstick_for(rec, base);
		flame.stick.now_total = (double)flame.tree.root.total[SIDE_NOW];
		flame.stick.base_total = (double)flame.tree.root.total[SIDE_BASE];
	}
	survey(&flame);
	least_drawn = fmax(1.0 / WIDTH, least_width(&flame, MOST_DRAWN, &left_out));
	least_kept = least_width(&flame, MOST_KEPT, &left_out);
	add_legend(&notes, &flame, left_out, alone);
	flame.top = notes_height(&notes);
	fprintf(out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" id=\"flame\" width=\"%d\" "
		"height=\"%zu\" data-row=\"%d\" data-most=\"%d\" "
		"data-unit=\"%s\"%s%s>\n<style>%s</style>\n"
		"<rect id=\"paper\" width=\"100%%\" height=\"100%%\"/>\n",
		WIDTH, flame.top + (put_boxes(NULL, &flame, least_drawn) + 1) * ROW, ROW,
		MOST_DRAWN, rec->command == COMMAND_CALLS ? "ns" : unit_names[rec->unit],
		!base			  ? ""
		: flame.stick.has_amounts ? " data-diff=\"amounts\""
					  : " data-diff=\"shares\"",
		left_out ? " data-partial=\"yes\"" : "", flame_style);
	put_notes(out, &notes);
	put_data(out, &flame, least_kept);
	fprintf(out,
		"<g id=\"frames\"><svg class=\"all\" y=\"%zu\" height=\"%d\"><rect width=\"100%%\" "
		"height=\"100%%\"/>"
		"<text x=\"4\" y=\"13\">all</text></svg>\n",
		flame.top, ROW);
	put_boxes(out, &flame, least_drawn);
	fprintf(out, "</g>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
	facts_free(&notes);
	tree_free(&flame.tree);
}

static void write_svg(FILE *out, const struct recording *rec, const struct render_options *options)
{
	fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", out);
	put_flame_graph(out, rec, options->base, true);
}

const struct format format_svg = {
	.name = "svg",
	.extensions = { ".svg" },
	.paths = true,
	.diff = true,
	.summary = true,
	.write = write_svg,
};
