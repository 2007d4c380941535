/* A trace for people: one line for each step. */
#include "base/text.h"
#include "output/trace.h"
#include "output/words.h"

#define OP_COLUMNS 8
#define SHORT_LINE 96

static void spell_text(struct json *json, const void *text)
{
	char *printable = text_printable(text);

	buffer_text(&json->text, printable);
	free(printable);
}

static void spell_function(struct json *json, const void *key)
{
	const struct frame *function = key;
	char *said = function->builtin ? xstrdup(function->name) : say_frame(function);

	spell_text(json, said);
	free(said);
}

static void put_frame(struct trace_page *page, const struct step *step)
{
	struct buffer *out = &page->json.text;
	static const char *const verbs[] = { [STEP_ENTER] = "=== entering ",
					     [STEP_EXIT] = "=== exiting ",
					     [STEP_RESUME] = "=== resuming ",
					     [STEP_SUSPEND] = "=== suspending " };

	buffer_text(out, verbs[step->kind]);
	if (step->function == &coroutine_frame) {
		buffer_text(out, "coroutine");
	} else if (step->function && step->function->builtin) {
		buffer_text(out, "builtin ");
		page_spelled(page, step->function, spell_function);
	} else if (step->kind == STEP_EXIT || step->kind == STEP_SUSPEND) {
		buffer_text(out, "frame ");
		buffer_number(out, step->depth, 10, 1);
	} else {
		if (step->kind == STEP_ENTER)
			buffer_text(out, step->argc ? "closure " : "thunk ");
		buffer_text(out, "frame[");
		buffer_number(out, step->depth, 10, 1);
		buffer_text(out, "] @ 0x");
		buffer_number(out, step->id, 16, 1);
		buffer_text(out, " ");
		page_spelled(page, step->function, spell_function);
	}
}

static void put_value(struct trace_page *page, const struct step_value *value)
{
	struct buffer *out = &page->json.text;
	bool plain = !value->cut;
	char *text;

	for (size_t i = 0; i < value->size; i++)
		plain &= value->bytes[i] >= ' ' && value->bytes[i] <= '~';
	if (plain) {
		buffer_bytes(out, value->bytes, value->size);
		return;
	}
	text = value_text(value);
	spell_text(&page->json, text);
	free(text);
}

static void put_op(struct trace_page *page, const struct step *step,
		   const struct step_value *values)
{
	struct buffer *out = &page->json.text;

	if (step->offset == STEP_NO_OFFSET)
		buffer_text(out, "----");
	else
		buffer_number(out, step->offset, 10, 4);
	buffer_text(out, " ");
	for (size_t width = page_spelled(page, step->op, spell_text); width < OP_COLUMNS; width++)
		buffer_text(out, " ");
	buffer_text(out, " [ ");
	for (size_t i = 0; i < step->value_count; i++) {
		put_value(page, &values[i]);
		buffer_text(out, " ");
	}
	buffer_text(out, "]\n");
}

static void put_side_exit(struct trace_page *page, const struct step *step)
{
	struct buffer *out = &page->json.text;

	buffer_text(out, "=== side exit");
	if (step->op) {
		buffer_text(out, " at ");
		page_spelled(page, step->op, spell_text);
	}
	if (step->reason) {
		buffer_text(out, ": ");
		page_spelled(page, step->reason, spell_text);
	}
	buffer_text(out, " ===\n");
}

static void put_gap(struct trace_page *page, const struct step *step)
{
	struct buffer *out = &page->json.text;

	buffer_text(out, "=== gap: ");
	if (step->lost) {
		buffer_number(out, step->lost, 10, 1);
		buffer_text(out, " events ");
	}
	buffer_text(out, gap_words[step->cause].sentence);
	buffer_text(out, " ===\n");
}

/* A trace of one main thread has no such line. */
static void put_thread(struct trace_page *page, const struct step *step)
{
	struct buffer *out = &page->json.text;

	if (page->thread || step->tid != step->pid) {
		buffer_text(out, "=== thread ");
		buffer_number(out, step->tid, 10, 1);
		buffer_text(out, " of process ");
		buffer_number(out, step->pid, 10, 1);
		buffer_text(out, " ===\n");
	}
	page->thread = step_thread(step);
}

/* A program goes in and out of the same few frames, so whole lines are kept. */
static void put_frame_line(struct trace_page *page, const struct step *step)
{
	uint64_t facts = (uint64_t)step->id << 32 | (uint64_t)step->depth << 16 | step->kind << 2 |
			 (step->argc != 0) << 1 | 1;
	struct kept_line *line =
		&page->lines[((facts + (uintptr_t)step->function) * 0x9e3779b97f4a7c15ULL >> 40) %
			     KEPT_LINES];
	struct buffer *out = &page->json.text;
	size_t start = out->count;

	if (line->facts == facts && line->function == step->function) {
		/* A copy of a fixed size is a few instructions; what is too much gets overwritten.
		 */
		if (line->size <= SHORT_LINE)
			buffer_bytes(out, line->text, SHORT_LINE);
		else
			buffer_bytes(out, line->text, sizeof(line->text));
		out->count = start + line->size;
		return;
	}
	put_frame(page, step);
	buffer_text(out, " ===\n");
	if (out->count - start > sizeof(line->text))
		return;
	line->function = step->function;
	line->facts = facts;
	line->size = out->count - start;
	memcpy(line->text, out->items + start, line->size);
}

static void put_step(struct trace_page *page, const struct step *step,
		     const struct step_value *values)
{
	if (page->thread != step_thread(step))
		put_thread(page, step);
	if (step->kind == STEP_OP)
		put_op(page, step, values);
	else if (step->kind == STEP_SIDE_EXIT)
		put_side_exit(page, step);
	else if (step->kind == STEP_GAP)
		put_gap(page, step);
	else
		put_frame_line(page, step);
}

const struct trace_format trace_text = { .name = "text", .step = put_step };
