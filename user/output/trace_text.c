/* A trace for people: one line for each step. */
#include "base/text.h"
#include "output/trace.h"
#include "output/words.h"

#define OP_COLUMNS 8

static char *spell_text(const void *text)
{
	return text_printable(text);
}

static char *spell_function(const void *key)
{
	const struct frame *function = key;
	char *said = function->builtin ? xstrdup(function->name) : say_frame(function);
	char *text = text_printable(said);

	free(said);
	return text;
}

static void put_frame(struct trace_page *page, const struct step *step)
{
	static const char *const verbs[] = { [STEP_ENTER] = "=== entering ",
					     [STEP_EXIT] = "=== exiting ",
					     [STEP_RESUME] = "=== resuming ",
					     [STEP_SUSPEND] = "=== suspending " };

	page_text(page, verbs[step->kind]);
	if (step->function == &coroutine_frame) {
		page_text(page, "coroutine");
	} else if (step->function && step->function->builtin) {
		page_text(page, "builtin ");
		page_spelled(page, step->function, spell_function);
	} else if (step->kind == STEP_EXIT || step->kind == STEP_SUSPEND) {
		page_text(page, "frame ");
		page_number(page, step->depth, 10, 1);
	} else {
		if (step->kind == STEP_ENTER)
			page_text(page, step->argc ? "closure " : "thunk ");
		page_text(page, "frame[");
		page_number(page, step->depth, 10, 1);
		page_text(page, "] @ 0x");
		page_number(page, step->id, 16, 1);
		page_text(page, " ");
		page_spelled(page, step->function, spell_function);
	}
}

static void put_value(struct trace_page *page, const struct step_value *value)
{
	bool plain = !value->cut;
	char *text, *printable;

	for (size_t i = 0; i < value->size; i++)
		plain &= value->bytes[i] >= ' ' && value->bytes[i] <= '~';
	if (plain) {
		page_bytes(page, value->bytes, value->size);
		return;
	}
	text = value_text(value);
	printable = text_printable(text);
	page_text(page, printable);
	free(printable);
	free(text);
}

static void put_op(struct trace_page *page, const struct step *step,
		   const struct step_value *values)
{
	if (step->offset == STEP_NO_OFFSET)
		page_text(page, "----");
	else
		page_number(page, step->offset, 10, 4);
	page_text(page, " ");
	for (size_t width = page_spelled(page, step->op, spell_text); width < OP_COLUMNS; width++)
		page_text(page, " ");
	page_text(page, " [ ");
	for (size_t i = 0; i < step->value_count; i++) {
		put_value(page, &values[i]);
		page_text(page, " ");
	}
	page_text(page, "]\n");
}

static void put_side_exit(struct trace_page *page, const struct step *step)
{
	page_text(page, "=== side exit");
	if (step->op) {
		page_text(page, " at ");
		page_spelled(page, step->op, spell_text);
	}
	if (step->reason) {
		page_text(page, ": ");
		page_spelled(page, step->reason, spell_text);
	}
}

static void put_gap(struct trace_page *page, const struct step *step)
{
	page_text(page, "=== gap: ");
	if (step->lost) {
		page_number(page, step->lost, 10, 1);
		page_text(page, " events ");
	}
	page_text(page, gap_words[step->cause].sentence);
}

/* A trace of one main thread has no such line. */
static void put_thread(struct trace_page *page, const struct step *step)
{
	if (page->thread || step->tid != step->pid) {
		page_text(page, "=== thread ");
		page_number(page, step->tid, 10, 1);
		page_text(page, " of process ");
		page_number(page, step->pid, 10, 1);
		page_text(page, " ===\n");
	}
	page->thread = step_thread(step);
}

static void put_step(struct trace_page *page, const struct step *step,
		     const struct step_value *values)
{
	if (page->thread != step_thread(step))
		put_thread(page, step);
	if (step->kind == STEP_OP) {
		put_op(page, step, values);
		return;
	}
	if (step->kind == STEP_SIDE_EXIT)
		put_side_exit(page, step);
	else if (step->kind == STEP_GAP)
		put_gap(page, step);
	else
		put_frame(page, step);
	page_text(page, " ===\n");
}

const struct trace_format trace_text = { .name = "text", .step = put_step };
