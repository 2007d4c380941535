/* The source of the hottest functions, with each line's count and under it its instructions'. */
#pragma once

#include "model/recording.h"

/* One row of a listing, ready to be shown. Its texts are printable. */
struct listing_row {
	enum {
		LISTING_LINE,
		LISTING_INSTRUCTION,
		LISTING_GAP,
	} kind;
	uint32_t line; /* 0 for what has no known line */
	uint64_t count;
	char *text;
};

struct listing {
	const struct frame *function;
	uint64_t count;
	const char *caveat; /* about its source, or NULL */
	VEC(struct listing_row) rows;
};

struct listings {
	VEC(struct listing) all; /* hottest first */
	size_t omitted;
};

/* Whether the recording's rows have lines. */
bool has_lines(const struct recording *rec);

/* Of at most `limit` functions; with `wanted`, only those whose name holds it. */
struct listings listings_make(const struct recording *rec, const char *wanted, size_t limit);
void listings_free(struct listings *listings);

/* A row as one line of text, with its share of `total`; to be freed. */
char *say_listing_row(const struct listing_row *row, uint64_t total);

/* The function, its place and its share; to be freed. */
char *say_listing(const struct listing *listing, const struct recording *rec, uint64_t total);
