/* The series of one metric. A value only grows, and one that has been taken off the page goes on
 * from where it was if it comes back. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/hash.h"

struct series {
	uint64_t value;
	uint64_t written; /* at the last scrape */
	bool is_retired;
	/* For places.c. */
	uint64_t hot_at;
	double weight;
	UT_hash_handle hh;
	char labels[]; /* as they are written, each after a comma */
};

struct label {
	const char *name, *value;
};

/* To be freed. A label with no name ends the list. */
#define LABELS(...) spell_labels((const struct label[]){ __VA_ARGS__, { 0 } })
char *spell_labels(const struct label *labels);

struct series *series_find(struct series *table, const char *labels);

/* Makes it if need be, and puts it on the page. */
struct series *series_get(struct series **table, const char *labels);
void series_add(struct series **table, const char *labels, uint64_t amount);

/* Takes it off the page. What no scrape has seen of it goes to `heir`, so that no event is missed
 * or counted twice. Past `most` such series, the oldest is forgotten. */
void series_retire(struct series **table, const char *labels, const char *heir, size_t most);
