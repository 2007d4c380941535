/* Draws `top` with ncurses. */
#pragma once

#include "base/error.h"
#include "top/board.h"
#include "top/top.h"

/* All that is on show. */
struct screen {
	struct board board;
	board_line_list lines;
	bool offered[VIEW_COUNT];
	enum board_order order;
	char filter[64];
	size_t cursor, first_line;
	bool is_open;	       /* the stacks of `opened` are shown, in place of the lines */
	struct row_key opened; /* a line's key */
	size_t first_stack_line;
	bool paused, typing;
	char message[1100]; /* in place of the list of keys, until the next key */
};

/* Takes over the terminal, until screen_stop() or any end that a process can notice. */
int screen_start(struct error *err);
void screen_stop(void);

void screen_resize(void);

/* How many lines fit. */
size_t screen_page(void);

/* Also scrolls, so that the cursor is in sight. */
void screen_draw(struct screen *screen);
