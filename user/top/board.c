#include "top/board.h"

#include <string.h>

#include "base/text.h"
#include "capture/session.h"
#include "output/breakdown.h"
#include "output/functions.h"
#include "output/paths.h"
#include "output/words.h"
#include "top/top.h"

static const unsigned line_parts[VIEW_COUNT] = {
	[COMMAND_OPS] = PART_OP,
	[COMMAND_CALLS] = PART_FUNCTION,
	[COMMAND_EXITS] = PART_REASON | PART_OP,
	[COMMAND_STACKS] = PART_LEAF,
	[VIEW_THREADS] = PART_THREAD | PART_STATE,
	[VIEW_PROCESSES] = PART_PID,
};

void board_init(struct board *board, struct symbols *symbols, unsigned view)
{
	*board = (struct board){ .view = view };
	recording_init(&board->total, symbols, command_of_view(view));
}

void board_free(struct board *board)
{
	recording_free(&board->total);
	rows_free(&board->sums);
	for (size_t i = 0; i < BOARD_HISTORY; i++)
		rows_free(&board->history[i].sums);
}

void board_add(struct board *board, const struct recording *rec)
{
	struct board_interval interval = { .seconds = rec->covered_seconds };

	session_accumulate(&board->total, rec);
	breakdown_sum(&interval.sums, rec, line_parts[board->view]);
	for (size_t i = 0; board->view == VIEW_PROCESSES && i < rec->processes.count; i++)
		rows_add(&interval.sums, &(struct row_key){ .pid = rec->processes.items[i].pid },
			 (struct row_value){ 0 });
	rows_merge(&board->sums, &interval.sums);
	/* While the governor keeps the probes closed, nothing is learnt about rates. */
	if (interval.seconds <= 0) {
		rows_free(&interval.sums);
		return;
	}
	rows_free(&board->history[BOARD_HISTORY - 1].sums);
	memmove(board->history + 1, board->history, (BOARD_HISTORY - 1) * sizeof(interval));
	board->history[0] = interval;
}

double board_rate(const struct board *board, const struct row_key *key, size_t age)
{
	const struct board_interval *interval = &board->history[age];

	return share_of((double)rows_count_of(&interval->sums, key), interval->seconds);
}

char *board_frame(const struct board *board, const struct frame *frame)
{
	struct frame brief = frame_with_short_path(board->total.symbols, frame);

	return say_frame(&brief);
}

static char *say_thread_state(const struct row_key *key)
{
	char *thread = say_thread(key), *state = say_activity(key->activity);
	char *text = xasprintf("%s: %s", thread, state);

	free(thread);
	free(state);
	return text;
}

static char *say_process(const struct recording *rec, int pid)
{
	const struct traced_process *process =
		recording_process(rec, pid) ?: &(struct traced_process){ 0 };

	return xasprintf("PID %d  %s %s", pid, process->vm ?: "", process->version ?: "");
}

char *board_name(const struct board *board, const struct row_key *key)
{
	char *raw = key->pid				    ? say_process(&board->total, key->pid)
		    : key->tid				    ? say_thread_state(key)
		    : key->function			    ? board_frame(board, key->function)
		    : board->total.command == COMMAND_EXITS ? say_exit(key)
							    : xstrdup(key->op ?: "[unknown]");
	char *name = text_printable(raw);

	free(raw);
	return name;
}

static int by_weight(const void *left, const void *right)
{
	const struct board_line *a = left, *b = right;

	if (a->weight != b->weight)
		return a->weight < b->weight ? 1 : -1;
	return strcmp(a->name, b->name);
}

static double weigh(const struct board_line *line, enum board_order order)
{
	double total = (double)line->row->value.count;
	double tie = total / (total + 1); /* below 1, so that it orders only equals */

	switch (order) {
	case ORDER_RATE:
		return (double)line->latest.count + tie;
	case ORDER_SELF:
		return (double)line->latest.self_ns + tie;
	case ORDER_TOTAL:
		return total;
	default:
		return 0;
	}
}

board_line_list board_lines(const struct board *board, enum board_order order, const char *filter)
{
	board_line_list lines = { 0 };

	rows_each(row, &board->sums) {
		const struct row *latest = rows_find(&board->history[0].sums, &row->key);
		struct board_line line = { .row = row, .name = board_name(board, &row->key) };

		if (!strcasestr(line.name, filter)) {
			free(line.name);
			continue;
		}
		if (latest)
			line.latest = latest->value;
		line.weight = weigh(&line, order);
		vec_push(&lines, line);
	}
	if (lines.count)
		qsort(lines.items, lines.count, sizeof(*lines.items), by_weight);
	return lines;
}

void board_lines_free(board_line_list *lines)
{
	vec_each(line, lines)
		free(line->name);
	vec_free(lines);
}

static bool is_behind(const struct recording *rec, const struct row_key *key,
		      const struct row_key *line)
{
	if (line->pid)
		return key->pid == line->pid;
	if (line->tid)
		return key->tid == line->tid && key->activity == line->activity;
	if (!line->function)
		return key->op == line->op && key->reason == line->reason;
	if (!key->stack)
		return false;
	if (rec->command == COMMAND_CALLS)
		return key->stack->frame == line->function;
	return function_of(rec, key->stack->frame) == line->function;
}

void board_stacks(const struct board *board, const struct row_key *key, struct rows *found)
{
	const struct recording *rec = &board->total;

	rows_each(row, rec->command == COMMAND_CALLS ? &rec->paths : &rec->rows) {
		struct row_key stack = { .stack = row->key.stack, .truncated = row->key.truncated };

		if (!is_behind(rec, &row->key, key))
			continue;
		if (row->key.function && !stack.stack)
			stack.stack = symbols_stack(rec->symbols, row->key.function, NULL);
		rows_add(found, &stack, row->value);
	}
}
