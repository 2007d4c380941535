#include "top/keys.h"

#include <curses.h>
#include <string.h>

#define CONTROL(letter) ((letter)&0x1f)
#define ESCAPE 27
#define DELETE 127

static void next_view(struct top *top)
{
	for (unsigned step = 1; step < VIEW_COUNT; step++) {
		unsigned next = (view_shown(top) + step) % VIEW_COUNT;

		if (top->screen.offered[next] && view_switch(top, next, false))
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
	screen->is_open = view_shown(top) >= COMMAND_EXITS || request->by_function ||
			  request->paths || view_switch(top, view_shown(top), true);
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
	view_list_lines(top);
}

static void obey(struct top *top, int key)
{
	struct screen *screen = &top->screen;

	switch (key) {
	case 'q':
		top->done = true;
		break;
	case '1' ... '0' + VIEW_COUNT:
		if (key - '1' != (int)view_shown(top))
			view_switch(top, key - '1', false);
		break;
	case '\t':
		next_view(top);
		break;
	case 's':
		screen->order = (screen->order + 1) %
				(view_shown(top) == COMMAND_CALLS ? ORDER_COUNT : ORDER_SELF);
		view_list_lines(top);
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
		view_save(top);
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

void keys_read(struct top *top)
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
