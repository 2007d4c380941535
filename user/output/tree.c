#include "output/tree.h"

#include <string.h>

static struct node *child_of(struct tree *tree, struct node *parent, uint32_t function)
{
	struct node_key key;
	struct node *node;

	memset(&key, 0, sizeof(key));
	key.parent = parent;
	key.function = function;
	HASH_FIND(hh, tree->table, &key, sizeof(key), node);
	if (!node) {
		node = xcalloc(1, sizeof(*node));
		node->key = key;
		HASH_ADD(hh, tree->table, key, sizeof(key), node);
		node->sibling = parent->child;
		parent->child = node;
	}
	return node;
}

static void add_recording(struct tree *tree, const struct recording *rec, enum side side)
{
	struct profile *profile = &tree->profile;

	rows_each(row, profile_rows(rec)) {
		uint64_t weight = profile_weight(rec, row);
		struct node *node = &tree->root;

		if (!weight)
			continue;
		profile_walk(profile, rec, &row->key);
		node->total[side] = add_saturating(node->total[side], weight);
		for (size_t i = profile->path.count; i--;) {
			node = child_of(tree, node,
					profile->function_of.items[profile->path.items[i]]);
			node->total[side] = add_saturating(node->total[side], weight);
			if (side == SIDE_NOW && is_waiting(row->key.activity))
				node->waiting = add_saturating(node->waiting, weight);
		}
		node->self[side] = add_saturating(node->self[side], weight);
	}
}

static int compare_nodes(const void *left, const void *right, void *profile)
{
	const struct frame *a =
		profile_function(profile, (*(struct node *const *)left)->key.function);
	const struct frame *b =
		profile_function(profile, (*(struct node *const *)right)->key.function);
	int order = strcmp(a->name, b->name) ?: strcmp(a->file ?: "", b->file ?: "");

	order = order ?: strcmp(a->variant ?: "", b->variant ?: "");
	return order ?: (a->line > b->line) - (a->line < b->line);
}

static void sort_children(struct tree *tree, struct node *parent)
{
	VEC(struct node *) children = { 0 };

	if (!parent->child || !parent->child->sibling)
		return;
	for (struct node *child = parent->child; child; child = child->sibling)
		vec_push(&children, child);
	qsort_r(children.items, children.count, sizeof(*children.items), compare_nodes,
		&tree->profile);
	parent->child = NULL;
	for (size_t i = children.count; i--;) {
		children.items[i]->sibling = parent->child;
		parent->child = children.items[i];
	}
	vec_free(&children);
}

void tree_build(struct tree *tree, const struct recording *rec, const struct recording *base)
{
	*tree = (struct tree){ 0 };
	add_recording(tree, rec, SIDE_NOW);
	if (base)
		add_recording(tree, base, SIDE_BASE);
	sort_children(tree, &tree->root);
	for (struct node *node = tree->table; node; node = node->hh.next)
		sort_children(tree, node);
}

const struct node *tree_next(const struct node *node, bool descend, size_t *depth)
{
	if (descend && node->child) {
		++*depth;
		return node->child;
	}
	for (; node && !node->sibling; node = node->key.parent)
		--*depth;
	return node ? node->sibling : NULL;
}

void tree_free(struct tree *tree)
{
	hash_free(tree->table, free);
	profile_free(&tree->profile);
}
