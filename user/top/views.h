/* The state of `top`: the view on show, and the session that feeds it. */
#pragma once

#include "capture/session.h"
#include "top/screen.h"

/* A session with what must outlive it. */
struct view {
	struct capture_options options;
	struct session *session;
};

struct top {
	const struct top_options *options;
	struct events events;
	struct symbols symbols;
	struct view *view;
	struct screen screen;
	uint64_t refresh_at;
	bool has_moved; /* until then the cursor stays on the first line, whichever that is */
	bool ended, has_keys, done;
};

static inline unsigned view_shown(const struct top *top)
{
	return top->screen.board.view;
}

int view_open_first(struct top *top, struct error *err);
void view_close(struct top *top);

/* `detailed` asks for what lies behind each line. On failure the view on show stays, and the screen
 * says why. */
bool view_switch(struct top *top, unsigned number, bool detailed);

/* Adds what the session has seen, and lists the lines again. */
void view_collect(struct top *top);

/* After a change of order or filter. The cursor stays on its row. */
void view_list_lines(struct top *top);

/* Writes the view's recording, and says so on the screen. */
void view_save(struct top *top);
