/* Weighted stacks as a tree of functions, for one recording and the base of a diff. Only the stacks
 * are kept, in order: a node is a run of them that start alike, and is found as it is visited. */
#pragma once

#include "output/profile.h"

enum side {
	SIDE_NOW,
	SIDE_BASE,
	SIDES,
};

struct node {
	size_t depth;	   /* 0 for the root, which stands for all and has no function */
	uint32_t function; /* its number in the profile */
	bool has_children;
	uint64_t self[SIDES], total[SIDES];
	uint64_t waiting;  /* the part of the total of SIDE_NOW */
	size_t first, end; /* its branches */
};

/* One stack. */
struct branch {
	size_t start; /* in the tree's `functions` */
	uint64_t weight;
	uint32_t depth;
	uint32_t shared; /* outer frames that the branch before has too */
	uint32_t next;	 /* while sorting: its function at the depth that is being sorted */
	uint8_t side;
	bool waits;
};

/* Zeroed is empty, but for options of the profile. */
struct tree {
	struct profile profile;
	VEC(uint32_t) functions; /* of each branch, outermost first */
	VEC(struct branch) branches;
	struct node root;
};

/* `base` may be NULL. */
void tree_build(struct tree *tree, const struct recording *rec, const struct recording *base);

/* Moves `node` on in depth-first order, with siblings by name. False after the last. */
bool tree_next(const struct tree *tree, struct node *node, bool descend);

/* For a node on one branch alone: how many nodes are under it. They all have its totals. */
static inline size_t tree_chain(const struct tree *tree, const struct node *node)
{
	return tree->branches.items[node->first].depth - node->depth;
}

void tree_free(struct tree *tree);
