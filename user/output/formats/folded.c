/* Folded stacks, as flamegraph.pl reads them: `outer;inner weight`, one line for each stack. */
#include <inttypes.h>
#include <string.h>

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

static void write_folded(FILE *out, const struct recording *rec,
			 const struct render_options *options)
{
	VEC(const char *) path = { 0 };
	const char **names;
	struct tree tree;
	size_t depth = 0;

	(void)options;
	tree_build(&tree, rec, NULL);
	names = functions_name(&tree.profile.functions, rec->symbols, spell_folded);
	for (const struct node *node = &tree.root; (node = tree_next(node, true, &depth));) {
		path.count = depth - 1;
		vec_push(&path, names[node->key.function]);
		if (!node->self[SIDE_NOW])
			continue;
		for (size_t i = 0; i < depth; i++) {
			fputs(path.items[i], out);
			fputc(i + 1 < depth ? ';' : ' ', out);
		}
		fprintf(out, "%" PRIu64 "\n", node->self[SIDE_NOW]);
	}
	free(names);
	vec_free(&path);
	tree_free(&tree);
}

const struct format format_folded = {
	.name = "folded",
	.extensions = { ".folded", ".collapsed" },
	.series = true,
	.paths = true,
	.write = write_folded,
};
