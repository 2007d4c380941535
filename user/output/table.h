/* A titled table of cells, which the text report aligns and the page makes sortable. */
#pragma once

#include "base/mem.h"
#include "output/format.h"

enum cell_kind {
	CELL_NUMBER,
	CELL_NAME,
	CELL_PLACE,    /* a file and a line: its end matters most */
	CELL_SENTENCE, /* the last of its row; in text it is whole, on a line of its own */
	CELL_BAR,      /* `value` is from 0 to 1 */
};

struct cell {
	enum cell_kind kind;
	const char *heading;	   /* the same all down a column */
	char *text;		   /* printable */
	double value;		   /* what a number is sorted by */
	const struct frame *frame; /* of a place, or NULL */
};

/* Zeroed is empty. It is filled a row at a time, from the left. */
struct table {
	const char *title;
	size_t columns; /* set by the first table_end_row() */
	size_t omitted; /* smaller rows that were left out */
	VEC(struct cell) cells;
};
typedef VEC(struct table) table_list;

void table_add(struct table *table, enum cell_kind kind, const char *heading, const char *text,
	       double value);

/* The cells for a frame's name and place. */
void table_add_frame(struct table *table, const struct frame *frame);

/* Cuts the paths of its places to what tells them apart. */
void table_shorten_paths(struct table *table, const struct symbols *symbols);

void table_end_row(struct table *table);
void table_print(FILE *out, const struct table *table, const struct render_options *options);
void tables_free(table_list *tables);

/* Writes a line that stands out, if there is colour. */
void put_heading(FILE *out, const char *text, const struct render_options *options);
