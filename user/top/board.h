/* What `top` knows about one view: the whole recording, and each row's last few seconds. */
#pragma once

#include "model/recording.h"

#define BOARD_HISTORY 16

enum board_order {
	ORDER_RATE,
	ORDER_TOTAL,
	ORDER_NAME,
	ORDER_SELF, /* calls only */
	ORDER_COUNT,
};

struct board_interval {
	struct rows sums;
	double seconds; /* in which the probes were live */
};

struct board {
	unsigned view;
	struct recording total;
	struct rows sums; /* `total`, by the parts of the key that name a line */
	struct board_interval history[BOARD_HISTORY]; /* newest first */
};

struct board_line {
	const struct row *row;
	char *name; /* printable */
	struct row_value latest;
	double weight; /* what it is sorted by */
};
typedef VEC(struct board_line) board_line_list;

void board_init(struct board *board, struct symbols *symbols, unsigned view);
void board_free(struct board *board);
void board_add(struct board *board, const struct recording *rec);

/* Events a second, `age` intervals ago. */
double board_rate(const struct board *board, const struct row_key *key, size_t age);

/* The lines whose names contain `filter`, whatever its case. */
board_line_list board_lines(const struct board *board, enum board_order order, const char *filter);
void board_lines_free(board_line_list *lines);

/* With a short path: a whole one would push the line number off the screen. To be freed. */
char *board_frame(const struct board *board, const struct frame *frame);

/* Printable, and to be freed. */
char *board_name(const struct board *board, const struct row_key *key);

/* Adds the stacks behind a line to `found`. An opcode's stack is the function that ran it. */
void board_stacks(const struct board *board, const struct row_key *key, struct rows *found);
