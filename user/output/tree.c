#include "output/tree.h"

#include <string.h>

#define ENDED 0 /* as a branch's `next`, which is otherwise a function's number plus one */

/* Branches that are alike down to `depth`. */
struct run {
	size_t first, end;
	uint32_t depth;
};

struct sorter {
	struct tree *tree;
	VEC(struct run) pending;
	VEC(uint32_t) present; /* the run's values of `next`, each once */
	size_t *places;	       /* by `next`; all 0 between runs */
	struct branch *spare;
};

static void add_recording(struct tree *tree, const struct recording *rec, enum side side)
{
	struct profile *profile = &tree->profile;

	rows_each(row, profile_rows(rec)) {
		struct branch branch = { tree->functions.count, profile_weight(rec, row),
					 .side = side,
					 .waits = side == SIDE_NOW &&
						  is_waiting(row->key.activity) };
		uint32_t *functions;

		rows_prefetch_stack(row->next);
		if (!branch.weight)
			continue;
		profile_walk(profile, rec, &row->key);
		branch.depth = profile->path.count;
		tree->functions.count += branch.depth;
		tree->functions.items =
			vec_reserve(tree->functions.items, &tree->functions.capacity,
				    tree->functions.count, sizeof(*functions));
		functions = tree->functions.items + tree->functions.count;
		vec_each(location, &profile->path)
			*--functions = profile->function_of.items[*location];
		vec_push(&tree->branches, branch);
	}
}

static int by_name(const void *left, const void *right, void *profile)
{
	uint32_t one = *(const uint32_t *)left, other = *(const uint32_t *)right;
	const struct frame *a, *b;
	int order;

	if (one == ENDED || other == ENDED)
		return (one != ENDED) - (other != ENDED);
	a = profile_function(profile, one - 1);
	b = profile_function(profile, other - 1);
	order = strcmp(a->name, b->name) ?: strcmp(a->file ?: "", b->file ?: "");
	order = order ?: strcmp(a->variant ?: "", b->variant ?: "");
	return order ?: (a->line > b->line) - (a->line < b->line);
}

/* A counting sort by the next function, so that only distinct names are compared. */
static void split(struct sorter *sorter, struct run run)
{
	struct tree *tree = sorter->tree;
	struct branch *branches = tree->branches.items;
	uint32_t shared = branches[run.first].shared;
	size_t place = run.first;

	sorter->present.count = 0;
	for (struct branch *at = branches + run.first; at < branches + run.end; at++)
		at->next = at->depth > run.depth ? tree->functions.items[at->start + run.depth] + 1
						 : ENDED;
	for (size_t i = run.first; i < run.end; i++)
		if (!sorter->places[branches[i].next]++)
			vec_push(&sorter->present, branches[i].next);
	if (sorter->present.count > 1)
		qsort_r(sorter->present.items, sorter->present.count, sizeof(uint32_t), by_name,
			&tree->profile);
	vec_each(next, &sorter->present) {
		size_t count = sorter->places[*next];

		if (*next != ENDED && count > 1)
			vec_push(&sorter->pending,
				 (struct run){ place, place + count, run.depth + 1 });
		sorter->places[*next] = place;
		place += count;
	}
	for (size_t i = run.first; i < run.end; i++) {
		branches[i].shared = run.depth;
		sorter->spare[sorter->places[branches[i].next]++] = branches[i];
	}
	memcpy(branches + run.first, sorter->spare + run.first,
	       (run.end - run.first) * sizeof(*branches));
	branches[run.first].shared = shared;
	vec_each(next, &sorter->present)
		sorter->places[*next] = 0;
}

static void sort_branches(struct tree *tree)
{
	struct sorter sorter = {
		tree,
		.places = xcalloc(tree->profile.functions.pointers.count + 1, sizeof(size_t)),
		.spare = xcalloc(tree->branches.count, sizeof(struct branch)),
	};

	if (tree->branches.count)
		split(&sorter, (struct run){ 0, tree->branches.count, 0 });
	while (sorter.pending.count)
		split(&sorter, sorter.pending.items[--sorter.pending.count]);
	vec_free(&sorter.pending);
	vec_free(&sorter.present);
	free(sorter.places);
	free(sorter.spare);
}

/* The node at `depth` whose first branch is `first`. */
static void visit(const struct tree *tree, struct node *node, size_t first, size_t depth)
{
	const struct branch *branches = tree->branches.items;

	*node = (struct node){ depth, .first = first, .end = first };
	if (depth)
		node->function = tree->functions.items[branches[first].start + depth - 1];
	do {
		const struct branch *branch = &branches[node->end];

		node->total[branch->side] =
			add_saturating(node->total[branch->side], branch->weight);
		if (branch->depth == depth)
			node->self[branch->side] =
				add_saturating(node->self[branch->side], branch->weight);
		else
			node->has_children = true;
		if (branch->waits)
			node->waiting = add_saturating(node->waiting, branch->weight);
	} while (++node->end < tree->branches.count && branches[node->end].shared >= depth);
}

void tree_build(struct tree *tree, const struct recording *rec, const struct recording *base)
{
	add_recording(tree, rec, SIDE_NOW);
	if (base)
		add_recording(tree, base, SIDE_BASE);
	sort_branches(tree);
	if (tree->branches.count)
		visit(tree, &tree->root, 0, 0);
}

bool tree_next(const struct tree *tree, struct node *node, bool descend)
{
	size_t first = node->first;

	if (descend && node->has_children) {
		while (tree->branches.items[first].depth == node->depth)
			first++;
		visit(tree, node, first, node->depth + 1);
		return true;
	}
	if (node->end == tree->branches.count)
		return false;
	visit(tree, node, node->end, tree->branches.items[node->end].shared + 1);
	return true;
}

void tree_free(struct tree *tree)
{
	vec_free(&tree->functions);
	vec_free(&tree->branches);
	profile_free(&tree->profile);
}
