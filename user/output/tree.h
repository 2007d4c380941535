/* Weighted stacks merged into a tree of functions, for one recording and the base of a diff. */
#pragma once

#include "output/profile.h"

enum side {
	SIDE_NOW,
	SIDE_BASE,
	SIDES,
};

struct node {
	struct node_key {
		struct node *parent;
		uint64_t function; /* its number in the profile */
	} key;
	struct node *child, *sibling; /* in order of name */
	uint64_t self[SIDES], total[SIDES];
	uint64_t waiting; /* the part of the total of SIDE_NOW */
	UT_hash_handle hh;
};

struct tree {
	struct profile profile;
	struct node root; /* stands for all; it has no function */
	struct node *table;
};

/* `base` may be NULL. */
void tree_build(struct tree *tree, const struct recording *rec, const struct recording *base);

/* The node after `node` in depth-first order, or NULL. Keeps `*depth` up to date. */
const struct node *tree_next(const struct node *node, bool descend, size_t *depth);

void tree_free(struct tree *tree);
