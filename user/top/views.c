#include "top/views.h"

#include <curses.h>
#include <errno.h>

#include "base/clock.h"
#include "output/format.h"
#include "output/outfile.h"
#include "vm/choice.h"

void view_list_lines(struct top *top)
{
	struct screen *screen = &top->screen;
	const struct row *chosen = NULL;

	if (top->has_moved && screen->cursor < screen->lines.count)
		chosen = screen->lines.items[screen->cursor].row;
	board_lines_free(&screen->lines);
	screen->lines = board_lines(&screen->board, screen->order, screen->filter);
	screen->cursor = 0;
	for (size_t i = 0; i < screen->lines.count; i++)
		if (screen->lines.items[i].row == chosen)
			screen->cursor = i;
}

void view_collect(struct top *top)
{
	struct recording rec;

	session_collect(top->view->session, &rec);
	board_add(&top->screen.board, &rec);
	recording_free(&rec);
	view_list_lines(top);
	top->refresh_at = clock_ns() + (uint64_t)(top->options->interval * NS_PER_SECOND);
}

void view_close(struct top *top)
{
	if (top->view)
		session_close(top->view->session);
	free(top->view);
	board_lines_free(&top->screen.lines);
	board_free(&top->screen.board);
}

static struct request request_for(const struct top *top, unsigned number, bool detailed)
{
	struct request request = top->options->capture.request;

	request.command = command_of_view(number);
	request.wall = request.threads = number == VIEW_THREADS;
	request.by_function = detailed && number == COMMAND_OPS;
	request.paths = detailed && number == COMMAND_CALLS;
	return request;
}

static int open_view(struct top *top, unsigned number, bool detailed, struct error *err)
{
	struct view *view;

	/* Its PID may belong to another process by now. */
	if (top->screen.board.total.target.ended)
		return fail(err, -ESRCH, "the target has ended");
	if (number == VIEW_PROCESSES && !traces_many(&top->options->capture))
		return fail_hint(err, -EINVAL, "give --cgroup, --children or several PIDs",
				 "the target is a single process");
	view = xcalloc(1, sizeof(*view));
	view->options = top->options->capture;
	view->options.request = request_for(top, number, detailed);
	view->session = session_open(&view->options, &top->symbols, top->events.base, err);
	if (!view->session) {
		free(view);
		return -ENOTSUP;
	}
	view_close(top);
	top->view = view;
	board_init(&top->screen.board, &top->symbols, number);
	top->screen.paused = top->screen.is_open = top->has_moved = false;
	if (number != COMMAND_CALLS && top->screen.order == ORDER_SELF)
		top->screen.order = ORDER_RATE;
	view_collect(top);
	return 0;
}

static bool can_plan(const struct target *target, const struct request *request)
{
	struct error ignored;

	return choice_try(target, request, NULL, &ignored) == FIT_SERVED;
}

/* While there is no VM yet, or in a cgroup, any view may come to work. */
static void find_offers(struct top *top)
{
	const struct instance *instance = session_instance(top->view->session);
	const struct capture_options *capture = &top->options->capture;

	for (unsigned number = 0; number < VIEW_COUNT; number++) {
		struct request request = request_for(top, number, false);

		top->screen.offered[number] = !instance || capture->cgroup ||
					      number == view_shown(top) ||
					      can_plan(instance->vm.target, &request);
	}
	top->screen.offered[VIEW_PROCESSES] &= traces_many(capture);
}

int view_open_first(struct top *top, struct error *err)
{
	int usual = top->options->capture.cgroup ? VIEW_PROCESSES : COMMAND_OPS;
	int code = open_view(top, top->options->first_view < 0 ? usual : top->options->first_view,
			     false, err);
	struct error later;

	for (unsigned next = COMMAND_CALLS;
	     code && top->options->first_view < 0 && next < VIEW_THREADS; next++)
		code = open_view(top, next, false, &later);
	if (!code)
		find_offers(top);
	return code;
}

static void show_error(struct top *top, const struct error *err)
{
	snprintf(top->screen.message, sizeof(top->screen.message), "%s%s%s", err->message,
		 err->hint[0] ? "; " : "", err->hint);
}

bool view_switch(struct top *top, unsigned number, bool detailed)
{
	struct error err;
	int code = open_view(top, number, detailed, &err);

	if (code)
		show_error(top, &err);
	clearok(curscr, true); /* attaching may have written to stderr */
	return !code;
}

static int write_recording(const struct recording *rec, const char *path, struct error *err)
{
	const struct format *format = format_choose(NULL, path, rec->command, err);
	struct outfile *out = format ? outfile_open(path, err) : NULL;

	if (!out)
		return -EINVAL;
	format->write(outfile_stream(out), rec, &(struct render_options){ 0 });
	return outfile_commit(out, err);
}

void view_save(struct top *top)
{
	char *path =
		top->options->path
			? xstrdup(top->options->path)
			: xasprintf("vmscope-%d-%s-%lld.json", sole_pid(&top->options->capture),
				    view_names[view_shown(top)], (long long)time(NULL));
	struct error err;

	if (write_recording(&top->screen.board.total, path, &err))
		show_error(top, &err);
	else
		snprintf(top->screen.message, sizeof(top->screen.message), "saved %s", path);
	free(path);
}
