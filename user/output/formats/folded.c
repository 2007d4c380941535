/* Folded stacks, as flamegraph.pl reads them: `outer;inner weight`, one line for each stack. */
#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "output/tree.h"
#include "output/format.h"

/* The format has no quoting, so a semicolon in a name becomes a colon. */
static char *spell_folded(const char *text)
{
	char *name = text_printable(*text ? text : "[unnamed]");

	for (char *at = name; (at = strchr(at, ';'));)
		*at = ':';
	return name;
}

static void put_line(FILE *out, struct buffer *line, const struct tree *tree,
		     const struct branch *branch, const char **names, uint64_t weight)
{
	line->count = 0;
	for (size_t i = 0; i < branch->depth; i++) {
		buffer_text(line, names[tree->functions.items[branch->start + i]]);
		buffer_text(line, i + 1 < branch->depth ? ";" : " ");
	}
	buffer_number(line, weight, 10, 1);
	buffer_text(line, "\n");
	fwrite(line->items, 1, line->count, out);
}

static void write_folded(FILE *out, const struct recording *rec,
			 const struct render_options *options)
{
	struct buffer line = { 0 };
	struct tree tree = { 0 };
	uint64_t weight = 0;
	const char **names;

	(void)options;
	tree_build(&tree, rec, NULL);
	names = functions_name(&tree.profile.functions, rec->symbols, spell_folded);
	vec_each(branch, &tree.branches) {
		const struct branch *next = branch + 1;

		weight = add_saturating(weight, branch->weight);
		if (next < tree.branches.items + tree.branches.count && next->shared == next->depth)
			continue; /* the same functions, at other lines */
		put_line(out, &line, &tree, branch, names, weight);
		weight = 0;
	}
	free(names);
	vec_free(&line);
	tree_free(&tree);
}

const struct format format_folded = {
	.name = "folded",
	.extensions = { ".folded", ".collapsed" },
	.series = true,
	.paths = true,
	.write = write_folded,
};
