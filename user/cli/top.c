/* `vmscope top`: keys and the main loop. Only the view on show is traced, so it has the whole
 * overhead budget. */
#include <curses.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/session.h"
#include "cli/target_options.h"
#include "cli/top_screen.h"
#include "output/format.h"
#include "output/outfile.h"
#include "vm/choice.h"

#define OPTION_VIEW 0x100
#define OPTION_RATE 0x101
#define CONTROL(letter) ((letter)&0x1f)
#define ESCAPE 27
#define DELETE 127

/* A session with what must outlive it. */
struct view {
	struct capture_options options;
	struct session *session;
};

struct top {
	struct capture_options options;
	int first_view; /* -1 for the first that works */
	double interval;
	const char *path;
	struct symbols symbols;
	struct view *view;
	struct screen screen;
	uint64_t refresh_at;
	bool has_moved; /* until then the cursor stays on the first line, whichever that is */
	bool ended, done;
};

static const struct argp_option options[] = {
	{ NULL, 0, NULL, 0, "Screen:", 2 },
	{ "view", OPTION_VIEW, "VIEW", 0, "Start with opcodes, functions, exits or samples", 0 },
	{ "interval", 'i', "SECONDS", 0, "Refresh this often (default 1)", 0 },
	{ "rate", OPTION_RATE, "HZ", 0, "Samples a second of CPU time (default 99)", 0 },
	{ "output", 'o', "FILE", 0,
	  "Where the w key saves (default vmscope-PID-VIEW-TIME.json); the extension picks the "
	  "format",
	  0 },
	{ 0 },
};

static error_t parse(int key, char *text, struct argp_state *state)
{
	struct top *top = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &top->options;
		break;
	case OPTION_VIEW:
		top->first_view = name_index(view_names, VIEW_COUNT, text);
		if (top->first_view < 0)
			argp_error(state,
				   "--view takes opcodes, functions, exits or samples, not '%s'",
				   text);
		break;
	case OPTION_RATE:
		top->options.request.rate = parse_integer(state, "--rate", text, 1, 100000);
		break;
	case 'i':
		top->interval = parse_real(state, "-i", text, 0.1, 3600);
		break;
	case 'o':
		if (!strcmp(text, "-"))
			argp_error(state, "-o takes a file: the screen is on stdout");
		top->path = text;
		break;
	case ARGP_KEY_ARG:
		argp_error(state, "top needs the terminal, so it launches nothing: give -p PID");
		break;
	case ARGP_KEY_NO_ARGS:
		if (!top->options.pid)
			argp_error(state, "give a target: -p PID");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static enum command shown(const struct top *top)
{
	return top->screen.board.total.command;
}

/* The cursor stays on its row when the order changes. */
static void list_lines(struct top *top)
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

static void collect(struct top *top)
{
	struct recording rec;

	session_collect(top->view->session, &rec);
	board_add(&top->screen.board, &rec);
	recording_free(&rec);
	list_lines(top);
	top->refresh_at = clock_ns() + (uint64_t)(top->interval * NS_PER_SECOND);
}

static void close_view(struct top *top)
{
	if (top->view)
		session_close(top->view->session);
	free(top->view);
	board_lines_free(&top->screen.lines);
	board_free(&top->screen.board);
}

/* On failure the view on show stays. `detailed` asks for what lies behind each line. */
static int open_view(struct top *top, enum command command, bool detailed, struct error *err)
{
	struct view *view;
	struct request *request;

	/* Its PID may belong to another process by now. */
	if (top->screen.board.total.target.ended)
		return fail(err, -ESRCH, "the target has ended");
	view = xcalloc(1, sizeof(*view));
	view->options = top->options;
	request = &view->options.request;
	request->command = command;
	request->by_function = detailed && command == COMMAND_OPS;
	request->paths = detailed && command == COMMAND_CALLS;
	view->session = session_open(&view->options, &top->symbols, err);
	if (!view->session) {
		free(view);
		return -ENOTSUP;
	}
	close_view(top);
	top->view = view;
	board_init(&top->screen.board, &top->symbols, command);
	top->screen.paused = top->screen.is_open = top->has_moved = false;
	if (command != COMMAND_CALLS && top->screen.order == ORDER_SELF)
		top->screen.order = ORDER_RATE;
	collect(top);
	return 0;
}

static bool can_plan(const struct target *target, const struct request *request)
{
	struct error ignored;

	return choice_try(target, request, NULL, &ignored) == FIT_SERVED;
}

/* While there is no VM yet, any view may come to work. */
static void find_offers(struct top *top)
{
	const struct instance *instance = session_instance(top->view->session);
	struct request request = top->options.request;

	for (request.command = 0; request.command < VIEW_COUNT; request.command++)
		top->screen.offered[request.command] = !instance || request.command == shown(top) ||
						       can_plan(instance->vm.target, &request);
}

static int open_first_view(struct top *top, struct error *err)
{
	int code = open_view(top, top->first_view < 0 ? COMMAND_OPS : top->first_view, false, err);
	struct error later;

	for (enum command next = COMMAND_CALLS; code && top->first_view < 0 && next < VIEW_COUNT;
	     next++)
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

static bool switch_view(struct top *top, enum command command, bool detailed)
{
	struct error err;
	int code = open_view(top, command, detailed, &err);

	if (code)
		show_error(top, &err);
	clearok(curscr, true); /* attaching may have written to stderr */
	return !code;
}

static void next_view(struct top *top)
{
	for (unsigned step = 1; step < VIEW_COUNT; step++) {
		enum command next = (shown(top) + step) % VIEW_COUNT;

		if (top->screen.offered[next] && switch_view(top, next, false))
			return;
	}
}

/* Functions by opcode and call paths cost more, so they are traced only once they are wanted. */
static void open_line(struct top *top)
{
	const struct request *request = &top->view->options.request;
	struct screen *screen = &top->screen;

	if (screen->is_open || screen->cursor >= screen->lines.count)
		return;
	screen->opened = screen->lines.items[screen->cursor].row->key;
	screen->first_stack_line = 0;
	screen->is_open = shown(top) >= COMMAND_EXITS || request->by_function || request->paths ||
			  switch_view(top, shown(top), true);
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

static void save(struct top *top)
{
	char *path = top->path ? xstrdup(top->path)
			       : xasprintf("vmscope-%d-%s-%lld.json", top->options.pid,
					   view_names[shown(top)], (long long)time(NULL));
	struct error err;

	if (write_recording(&top->screen.board.total, path, &err))
		show_error(top, &err);
	else
		snprintf(top->screen.message, sizeof(top->screen.message), "saved %s", path);
	free(path);
}

static void move_by(struct top *top, long distance)
{
	struct screen *screen = &top->screen;
	size_t *place = screen->is_open ? &screen->first_stack_line : &screen->cursor;

	*place = (long)*place + distance > 0 ? *place + distance : 0;
	if (screen->cursor >= screen->lines.count)
		screen->cursor = screen->lines.count ? screen->lines.count - 1 : 0;
	top->has_moved = screen->cursor > 0;
}

static void type_filter(struct top *top, int key)
{
	char *filter = top->screen.filter;
	size_t length = strlen(filter);

	if (key == '\n' || key == KEY_ENTER || key == ESCAPE) {
		top->screen.typing = false;
		length = key == ESCAPE ? 0 : length;
	} else if (key == KEY_BACKSPACE || key == DELETE || key == '\b') {
		while (length && (filter[--length] & 0xc0) == 0x80) /* a whole character */
			;
	} else if (key >= ' ' && key <= 0xff && length + 1 < sizeof(top->screen.filter)) {
		filter[length++] = (char)key;
	}
	filter[length] = '\0';
	list_lines(top);
}

static void obey(struct top *top, int key)
{
	struct screen *screen = &top->screen;

	switch (key) {
	case 'q':
		top->done = true;
		break;
	case '1' ... '0' + VIEW_COUNT:
		if (key - '1' != (int)shown(top))
			switch_view(top, key - '1', false);
		break;
	case '\t':
		next_view(top);
		break;
	case 's':
		screen->order = (screen->order + 1) %
				(shown(top) == COMMAND_CALLS ? ORDER_COUNT : ORDER_SELF);
		list_lines(top);
		break;
	case '/':
		screen->typing = !screen->is_open;
		break;
	case 'p':
	case ' ':
		screen->paused = !screen->paused && !top->ended;
		break;
	case '\n':
	case KEY_ENTER:
		open_line(top);
		break;
	case ESCAPE:
		if (!screen->is_open)
			type_filter(top, ESCAPE);
		screen->is_open = false;
		break;
	case 'w':
		save(top);
		break;
	case 'j':
	case KEY_DOWN:
		move_by(top, 1);
		break;
	case 'k':
	case KEY_UP:
		move_by(top, -1);
		break;
	case KEY_NPAGE:
		move_by(top, (long)screen_page());
		break;
	case KEY_PPAGE:
		move_by(top, -(long)screen_page());
		break;
	case CONTROL('L'):
		screen_resize();
		break;
	default:
		break;
	}
}

static void read_keys(struct top *top)
{
	for (int key; !top->done && (key = getch()) != ERR;) {
		if (key != KEY_RESIZE)
			top->screen.message[0] = '\0';
		if (key == CONTROL('C'))
			top->done = true;
		else if (top->screen.typing)
			type_filter(top, key);
		else
			obey(top, key);
	}
}

/* Returns whether there is something new to show. The last numbers stay after the target's end. */
static bool follow_target(struct top *top)
{
	if (top->ended)
		return false;
	session_step(top->view->session);
	top->ended = session_has_ended(top->view->session);
	if (top->ended) {
		session_stop(top->view->session);
		top->screen.paused = false;
	} else if (top->screen.paused || clock_ns() < top->refresh_at) {
		return false;
	}
	collect(top);
	return true;
}

static void read_signal(struct top *top, int signals)
{
	struct signalfd_siginfo info;

	if (read(signals, &info, sizeof(info)) > 0 && info.ssi_signo == SIGWINCH)
		screen_resize();
	else
		top->done = true;
}

static int wait_ms(const struct top *top)
{
	uint64_t now = clock_ns();

	if (top->ended || top->screen.paused)
		return -1;
	return now < top->refresh_at ? (int)((top->refresh_at - now) / NS_PER_MS) + 1 : 0;
}

static void show(struct top *top, int signals)
{
	screen_draw(&top->screen);
	while (!top->done) {
		struct pollfd fds[] = { { STDIN_FILENO, POLLIN, 0 },
					{ signals, POLLIN, 0 },
					{ top->ended ? -1 : session_fd(top->view->session), POLLIN,
					  0 } };
		bool changed;

		poll(fds, ARRAY_SIZE(fds), wait_ms(top));
		changed = follow_target(top);
		if (fds[1].revents)
			read_signal(top, signals);
		if (fds[0].revents & ~POLLIN) /* the terminal has gone */
			top->done = true;
		else if (fds[0].revents)
			read_keys(top);
		if (changed || fds[0].revents || fds[1].revents)
			screen_draw(&top->screen);
	}
	screen_stop();
}

/* Before any thread starts, so that all of them inherit the mask. */
static int catch_signals(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH };
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sigaddset(&signals, numbers[i]);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

static int start(struct top *top, struct error *err)
{
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return fail_hint(err, -ENOTTY,
				 "`vmscope ops -p PID -i 1` writes to a file or a pipe",
				 "top needs a terminal");
	return open_first_view(top, err) ?: screen_start(err);
}

static int run(int argc, char **argv)
{
	static const struct argp_child children[] = { { .argp = &target_argp }, { 0 } };
	static const struct argp argp = {
		.options = options,
		.parser = parse,
		.args_doc = "-p PID",
		.doc = "Shows opcodes, functions and exits live, on the whole screen.\v"
		       "Keys: 1 to 4 or Tab switch the view, s sorts, / filters, p pauses, Enter "
		       "opens a row's stacks, Esc goes back, w saves a recording, q quits.\n\n"
		       "Examples:\n"
		       "  vmscope top -p 4242\n"
		       "  vmscope top -p 4242 --view exits -o exits.html",
		.children = children,
	};
	struct top top = { .first_view = -1, .interval = 1 };
	struct error err;
	int signals, code;

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &top);
	signals = catch_signals();
	code = start(&top, &err);
	if (code)
		error_print(&err);
	else
		show(&top, signals);
	close_view(&top);
	close(signals);
	symbols_free(&top.symbols);
	vec_free(&top.options.request.probes);
	return code ? EXIT_FAILED : EXIT_OK;
}

SUBCOMMAND(top, 6, "top", "opcodes, functions and exits, live on the whole screen", run);
