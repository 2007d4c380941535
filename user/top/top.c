#include "top/top.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "top/keys.h"

const char *const view_names[VIEW_COUNT] = { "opcodes", "functions", "exits",
					     "samples", "threads",   "processes" };

/* Returns whether there is something new to show. The last numbers stay after the target's end. */
static bool follow_target(struct top *top)
{
	if (top->ended)
		return false;
	top->ended = session_has_ended(top->view->session);
	if (top->ended) {
		session_stop(top->view->session);
		top->screen.paused = false;
	} else if (top->screen.paused || clock_ns() < top->refresh_at) {
		return false;
	}
	view_collect(top);
	return true;
}

/* A key may end a session, so it is obeyed outside the loop that runs those. */
static void on_input(evutil_socket_t fd, short what, void *context)
{
	struct top *top = context;

	(void)what;
	top->has_keys = true;
	top->done |= !isatty(fd); /* the terminal has gone */
}

static void show(struct top *top)
{
	struct event *input =
		event_watch(top->events.base, STDIN_FILENO, EV_READ | EV_PERSIST, on_input, top);

	screen_draw(&top->screen);
	while (!top->done) {
		bool still = top->ended || top->screen.paused;
		int signal = events_wait(&top->events, still ? UINT64_MAX : top->refresh_at);
		bool changed = follow_target(top) || signal || top->has_keys;

		if (signal == SIGWINCH)
			screen_resize();
		else if (signal)
			top->done = true;
		if (top->has_keys)
			keys_read(top);
		top->has_keys = false;
		if (changed)
			screen_draw(&top->screen);
	}
	event_drop(&input);
	screen_stop();
}

int top_run(const struct top_options *options, struct error *err)
{
	struct top top = { .options = options };
	int code;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return fail_hint(err, -ENOTTY,
				 "`vmscope ops -p PID -i 1` writes to a file or a pipe",
				 "top needs a terminal");
	code = events_open(&top.events, (const int[]){ SIGQUIT, SIGWINCH, 0 }, err);
	code = code ?: view_open_first(&top, err) ?: screen_start(err);
	if (!code)
		show(&top);
	view_close(&top);
	events_close(&top.events);
	symbols_free(&top.symbols);
	return code;
}
