/* The tables that scripts/make-layout generates from each release's headers: picking one for a
 * version, and reading it by upstream's names. See docs/layouts.md. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct layout_row {
	const char *name; /* "TYPE.member", "sizeof(TYPE)" or a constant's */
	uint64_t value;
};

struct layout_table {
	const char *vm;		       /* its folder in user/vm/ */
	const char *release;	       /* "3.4", or with a variant "8.4-zts" */
	const struct layout_row *rows; /* ends with a NULL name */
	bool is_borrowed;	       /* it was made for another CPU */
};

/* Every table, then one whose `vm` is NULL. */
extern const struct layout_table layout_tables[];

/* The table for a version such as "3.4.1", among those of a variant ("" for the usual build). If
 * the release has none, that of the nearest older one, and `*verified` is false. NULL if all are
 * newer. For tests, VMSCOPE_LAYOUT=hide:RELEASE leaves a table out, and use:RELEASE forces one. */
const struct layout_table *layout_pick(const struct layout_table *tables, const char *vm,
				       const char *version, const char *variant, bool *verified);

struct binary;

/* A copy of the table, to be freed, in which each offset and size that the binary's own DWARF
 * knows is taken from there. Constants stay as they are, and so does `verified`. */
struct layout_table *layout_with_dwarf(const struct layout_table *table, struct binary *bin);

/* Where upstream has renamed a field, `names` lists each name: "new|old". */
bool layout_find(const struct layout_table *table, const char *names, uint64_t *value);
uint64_t layout_value(const struct layout_table *table, const char *names, uint64_t otherwise);

/* Where a row goes in an adapter's struct. */
struct layout_field {
	const char *names;
	size_t offset, size;
	bool optional; /* the member is left as it is if the table has no such row */
};

#define LAYOUT_PLACE(type, member) offsetof(type, member), sizeof(((type *)0)->member)
#define LAYOUT_FIELD(type, member, names)                \
	{                                                \
		names, LAYOUT_PLACE(type, member), false \
	}
#define LAYOUT_OPTIONAL(type, member, names)            \
	{                                               \
		names, LAYOUT_PLACE(type, member), true \
	}

/* Returns NULL, or the names of a field that the table lacks or that does not fit its member. */
const char *layout_fill(const struct layout_table *table, const struct layout_field *fields,
			size_t count, void *into);
