#include "top/screen.h"

#include <curses.h>
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"
#include "output/format.h"
#include "output/rates.h"
#include "output/words.h"

enum {
	Y_TITLE,
	Y_FACTS,
	Y_WARNING,
	Y_TABS,
	Y_HEADINGS,
	Y_BODY,
};

enum {
	PAIR_BAR = 1,
	PAIR_HISTORY,
	PAIR_CAUTION,
};

/* In the order in which they get room; a narrow terminal goes without the later ones. */
enum column {
	COLUMN_RATE,
	COLUMN_SHARE,
	COLUMN_SELF,
	COLUMN_TOTAL,
	COLUMN_BAR,
	COLUMN_HISTORY,
	COLUMN_COUNT,
};

#define LEAST_NAME_WIDTH 14
#define BAR_WIDTH 10

static const struct {
	const char *heading;
	int width, pair;
} columns[COLUMN_COUNT] = {
	[COLUMN_RATE] = { "PER SECOND", 12, 0 },
	[COLUMN_SHARE] = { "SHARE", 6, 0 },
	[COLUMN_SELF] = { "SELF", 6, 0 },
	[COLUMN_TOTAL] = { "SEEN", 15, 0 },
	[COLUMN_BAR] = { "", BAR_WIDTH, PAIR_BAR },
	[COLUMN_HISTORY] = { "HISTORY", BOARD_HISTORY, PAIR_HISTORY },
};

static const char *const order_names[ORDER_COUNT] = { "rate", "total", "name", "self time" };

void screen_stop(void)
{
	if (stdscr && !isendwin())
		endwin();
}

/* The process is lost either way, so it is worth a call that is not safe in a handler. */
static void on_crash(int number)
{
	screen_stop();
	raise(number);
}

/* ncurses gives no cause, and takes a description that it cannot open for a missing one. */
static int fail_to_start(struct error *err)
{
	int spare = dup(STDIN_FILENO);

	if (spare < 0)
		return fail_system(err, errno, "cannot read the terminal's description");
	close(spare);
	return fail_hint(err, -ENOTSUP, "set TERM=xterm, or install its terminfo entry",
			 "the terminal type '%s' is unknown", getenv("TERM") ?: "");
}

int screen_start(struct error *err)
{
	static const int crashes[] = { SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL };
	const struct sigaction action = { .sa_handler = on_crash, .sa_flags = SA_RESETHAND };

	if (!newterm(NULL, stdout, stdin))
		return fail_to_start(err);
	atexit(screen_stop);
	for (size_t i = 0; i < ARRAY_SIZE(crashes); i++)
		sigaction(crashes[i], &action, NULL);
	raw();
	noecho();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(25);
	curs_set(0);
	if (render_options_for(NULL).color && has_colors()) {
		start_color();
		use_default_colors();
		init_pair(PAIR_BAR, COLOR_GREEN, -1);
		init_pair(PAIR_HISTORY, COLOR_CYAN, -1);
		init_pair(PAIR_CAUTION, COLOR_YELLOW, -1);
	}
	return 0;
}

void screen_resize(void)
{
	struct winsize size;

	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
		resizeterm(size.ws_row, size.ws_col);
	clearok(curscr, true);
}

size_t screen_page(void)
{
	return LINES > Y_BODY + 1 ? LINES - Y_BODY - 1 : 1;
}

/* Without the C.UTF-8 locale, ncurses cannot write the block characters. */
static bool has_blocks(void)
{
	return MB_CUR_MAX > 1;
}

/* Everything is drawn through this, so no name can reach the terminal as a control sequence. */
static void put(int y, int x, int width, attr_t style, const char *text)
{
	char *printable = text_printable(text);

	if (width > COLS - x)
		width = COLS - x;
	attrset(style);
	if (width > 0 && move(y, x) == OK) {
		bool is_cut = text_width(printable) > (size_t)width;

		hline(' ' | style, width);
		addnstr(printable, (int)text_fit(printable, width - is_cut));
		if (is_cut)
			addstr(has_blocks() ? "…" : "~");
	}
	free(printable);
}

/* A whole line; takes `text`. */
static void put_line(int y, attr_t style, char *text)
{
	put(y, 0, COLS, style, text);
	free(text);
}

static char *say_accuracy(const struct recording *rec)
{
	if (rec->unit == UNIT_SAMPLES)
		return xasprintf("estimate (samples of time, %u Hz)", rec->rate);
	if (rec->covered_seconds < rec->seconds && !rec->exact)
		return xasprintf("estimate (from %s of the time)",
				 say_share(share_of(rec->covered_seconds, rec->seconds)).text);
	return xstrdup(rec->exact ? "exact" : "estimate");
}

static void draw_header(const struct screen *screen)
{
	const struct recording *rec = &screen->board.total;
	const struct target_facts *target = &rec->target;
	char *accuracy = say_accuracy(rec), ending[48] = "";
	bool has_vm = target->vm || rec->processes.count;
	char *which = has_vm	    ? say_target(rec)
		      : target->pid ? xasprintf("no VM yet, PID %d", target->pid)
				    : xstrdup("no VM yet");
	char *rate = is_governed(rec) ? say_true_rate(true_rate_of(rec)) : NULL;
	uint64_t cut = causes_total(&rec->cuts);

	if (target->ended)
		snprintf(ending, sizeof(ending),
			 target->exit_code >= 0 ? "  ENDED, exit code %d" : "  ENDED",
			 target->exit_code);
	put_line(Y_TITLE, A_BOLD,
		 xasprintf("%s%s%s  %s %s in %.0f s%s%s", which, ending,
			   screen->paused ? "  PAUSED" : "",
			   say_count(rows_total(&screen->board.sums).count).text, say_subject(rec),
			   rec->seconds, rate ? "; " : "", rate ?: ""));
	if (has_vm)
		put_line(Y_FACTS, A_NORMAL,
			 xasprintf("source %s  %s  lost %s  cut %s  overhead %s",
				   source_names[rec->source], accuracy,
				   say_count(recording_lost(rec)).text, say_count(cut).text,
				   say_share(share_of(fmax(rec->probe_seconds, 0), rec->seconds))
					   .text));
	if (rec->warnings.count)
		put(Y_WARNING, 0, COLS, COLOR_PAIR(PAIR_CAUTION),
		    rec->warnings.items[rec->warnings.count - 1]);
	free(accuracy);
	free(which);
	free(rate);
}

static void draw_tabs(const struct screen *screen)
{
	char text[128];
	int x = 0;

	for (unsigned view = 0; view < VIEW_COUNT; view++) {
		int width = snprintf(text, sizeof(text), " %u %s ", view + 1, view_names[view]);
		bool shown = view == screen->board.view;

		if (!screen->offered[view] && !shown)
			continue;
		put(Y_TABS, x, width, shown ? A_REVERSE | A_BOLD : A_NORMAL, text);
		x += width;
	}
	snprintf(text, sizeof(text), "  by %s%s%s", order_names[screen->order],
		 screen->filter[0] ? ", filter: " : "", screen->filter);
	put(Y_TABS, x, COLS, A_DIM, text);
}

static void say_bar(char *text, double share)
{
	static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" };

	*text = '\0';
	for (long left = lround(fmin(share, 1) * BAR_WIDTH * 8); left > 0; left -= 8)
		text = stpcpy(text, has_blocks() ? eighths[left < 8 ? left : 8] : "#");
}

static void say_history(char *text, const struct board *board, const struct row_key *key)
{
	static const char *const blocks[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇" };
	static const char *const plain[] = { " ", "_", ".", "-", "=", "+", "*", "#" };
	double rates[BOARD_HISTORY], most = 0;

	for (size_t age = 0; age < BOARD_HISTORY; age++)
		most = fmax(most, rates[age] = board_rate(board, key, age));
	for (size_t age = BOARD_HISTORY; age--;) {
		size_t level = (size_t)ceil(share_of(rates[age], most) * 7);

		text = stpcpy(text, (has_blocks() ? blocks : plain)[level]);
	}
}

/* What the bars measure. */
static double bar_value(const struct screen *screen, struct row_value value)
{
	return (double)(screen->order == ORDER_SELF ? value.self_ns : value.count);
}

/* `whole` is the sum of the latest interval, and `longest` its largest bar_value(). */
static void say_cell(char *text, enum column column, const struct screen *screen,
		     const struct board_line *line, struct row_value whole, double longest)
{
	const struct row_key *key = &line->row->key;
	double share = share_of((double)line->latest.count, (double)whole.count);
	double self = share_of((double)line->latest.self_ns, (double)whole.self_ns);
	struct words number;

	switch (column) {
	case COLUMN_BAR:
		say_bar(text, share_of(bar_value(screen, line->latest), longest));
		return;
	case COLUMN_HISTORY:
		say_history(text, &screen->board, key);
		return;
	case COLUMN_RATE:
		number = say_count((uint64_t)fmin(round(board_rate(&screen->board, key, 0)), 1e18));
		break;
	case COLUMN_TOTAL:
		number = say_count(line->row->value.count);
		break;
	default:
		number = say_share(column == COLUMN_SELF ? self : share);
	}
	/* A number that is cut would read as a smaller one. */
	if (strlen(number.text) > (size_t)columns[column].width)
		snprintf(number.text, sizeof(number.text), "%.3g",
			 column == COLUMN_RATE ? board_rate(&screen->board, key, 0)
					       : (double)line->row->value.count);
	sprintf(text, "%*s", columns[column].width, number.text);
}

/* Sets where each column starts, or 0 if it is left out. Returns the width of the names. */
static int lay_out(const struct screen *screen, int *starts)
{
	int name_width = COLS, x;

	for (int i = 0; i < COLUMN_COUNT; i++) {
		starts[i] = name_width - columns[i].width - 1 >= LEAST_NAME_WIDTH &&
			    (i != COLUMN_SELF || screen->board.total.command == COMMAND_CALLS);
		name_width -= starts[i] ? columns[i].width + 1 : 0;
	}
	x = name_width + 1;
	for (int i = 0; i < COLUMN_COUNT; i++)
		if (starts[i]) {
			starts[i] = x;
			x += columns[i].width + 1;
		}
	return name_width;
}

static void draw_lines(struct screen *screen)
{
	struct row_value whole = rows_total(&screen->board.history[0].sums);
	int starts[COLUMN_COUNT], name_width = lay_out(screen, starts);
	size_t page = screen_page();
	char text[4 * BOARD_HISTORY];
	double longest = 0;

	vec_each(line, &screen->lines)
		longest = fmax(longest, bar_value(screen, line->latest));
	if (screen->first_line > screen->cursor)
		screen->first_line = screen->cursor;
	if (screen->first_line + page <= screen->cursor)
		screen->first_line = screen->cursor - page + 1;
	put(Y_HEADINGS, 0, COLS, A_BOLD, "NAME");
	for (int i = 0; i < COLUMN_COUNT; i++) {
		sprintf(text, "%*s", columns[i].width,
			i == COLUMN_RATE && is_governed(&screen->board.total) ? "AT LEAST /S"
									      : columns[i].heading);
		if (starts[i])
			put(Y_HEADINGS, starts[i], columns[i].width, A_BOLD, text);
	}
	if (!screen->lines.count)
		put(Y_BODY, 0, COLS, A_DIM, screen->filter[0] ? "no match" : "nothing seen yet");
	for (size_t row = 0; row < page && screen->first_line + row < screen->lines.count; row++) {
		const struct board_line *line = &screen->lines.items[screen->first_line + row];
		int y = Y_BODY + (int)row;

		put(y, 0, name_width,
		    screen->first_line + row == screen->cursor ? A_REVERSE : A_NORMAL, line->name);
		for (int i = 0; i < COLUMN_COUNT; i++) {
			if (!starts[i])
				continue;
			say_cell(text, i, screen, line, whole, longest);
			put(y, starts[i], columns[i].width, COLOR_PAIR(columns[i].pair), text);
		}
	}
}

/* Returns the next free line. Those above the body have been scrolled out of sight. */
static int draw_stack(const struct board *board, int y, const struct row *row, uint64_t whole)
{
	const struct stack *stack = row->key.stack;
	char count[96];

	snprintf(count, sizeof(count), "%15s %6s", say_count(row->value.count).text,
		 say_share(share_of((double)row->value.count, (double)whole)).text);
	do {
		if (y >= Y_BODY) {
			char *frame =
				stack ? board_frame(board, stack->frame) : xstrdup("[unknown]");
			bool is_cut = row->key.truncated && !(stack && stack->caller);

			put_line(y, stack == row->key.stack ? A_BOLD : A_NORMAL,
				 xasprintf("%22s  %s%s", stack == row->key.stack ? count : "",
					   frame, is_cut ? "  [outer frames cut]" : ""));
			free(frame);
		}
		y++;
	} while (stack && (stack = stack->caller) && y < LINES);
	return y;
}

static void draw_stacks(struct screen *screen)
{
	char *name = board_name(&screen->board, &screen->opened);
	const struct row **sorted;
	struct rows found = { 0 };
	size_t height = 0, count;
	uint64_t whole;
	int y;

	board_stacks(&screen->board, &screen->opened, &found);
	rows_each(row, &found)
		height += row->key.stack ? row->key.stack->depth : 1;
	if (screen->first_stack_line + screen_page() > height)
		screen->first_stack_line = height > screen_page() ? height - screen_page() : 0;
	put_line(Y_HEADINGS, A_BOLD,
		 xasprintf("%s of %s",
			   screen->board.total.command == COMMAND_OPS ? "FUNCTIONS" : "STACKS",
			   name));
	sorted = rows_sorted(&found);
	count = rows_count(&found);
	whole = rows_total(&found).count;
	y = Y_BODY - (int)screen->first_stack_line;
	if (!count)
		put(Y_BODY, 0, COLS, A_DIM, "nothing seen yet");
	for (size_t i = 0; i < count && y < LINES; i++)
		y = draw_stack(&screen->board, y, sorted[i], whole);
	free((void *)sorted);
	rows_free(&found);
	free(name);
}

static void draw_footer(const struct screen *screen)
{
	if (screen->typing)
		put_line(LINES - 1, A_BOLD, xasprintf("filter: %s_", screen->filter));
	else if (screen->message[0])
		put(LINES - 1, 0, COLS, A_BOLD | COLOR_PAIR(PAIR_CAUTION), screen->message);
	else
		put(LINES - 1, 0, COLS, A_DIM,
		    screen->is_open
			    ? "q quit  Esc back  p pause  w save"
			    : "q quit  Tab view  s sort  / filter  p pause  Enter stacks  w save");
}

void screen_draw(struct screen *screen)
{
	erase();
	draw_header(screen);
	draw_tabs(screen);
	if (screen->is_open)
		draw_stacks(screen);
	else
		draw_lines(screen);
	if (LINES > 1)
		draw_footer(screen);
	refresh();
}
