/* A trace as JSON lines: one object for each step, and a last one about the whole. */
#include "output/formats/trace_json.h"

#include "output/formats/json.h"

static void spell_text(struct json *json, const void *text)
{
	json_quote(&json->text, text);
}

void page_json_text(struct trace_page *page, const char *key, const char *text)
{
	json_start(&page->json, key);
	page_spelled(page, text, spell_text);
}

void page_json_values(struct trace_page *page, const struct step *step,
		      const struct step_value *values)
{
	json_whole_or_null(&page->json, "offset", step->offset, step->offset != STEP_NO_OFFSET);
	json_open(&page->json, "values", '[');
	for (size_t i = 0; i < step->value_count; i++) {
		char *text = value_text(&values[i]);

		json_text(&page->json, NULL, text);
		free(text);
	}
	json_close(&page->json, ']');
}

void page_json_side_exit(struct trace_page *page, const struct step *step)
{
	page_json_text(page, "reason", step->reason);
	page_json_text(page, "op", step->op);
}

void page_json_gap(struct trace_page *page, const struct step *step)
{
	json_text(&page->json, "cause", gap_words[step->cause].name);
	json_whole_or_null(&page->json, "lost", step->lost, step->lost);
}

void page_json_summary(struct trace_page *page, const struct recording *rec)
{
	json_whole(&page->json, "delivered", page->events);
	json_recording(&page->json, rec, false);
}

static void spell_function(struct json *json, const void *key)
{
	const struct frame *function = key;

	json_frame(json, "name", function);
	json_flag(json, "builtin", function->builtin);
}

static void put_frame(struct trace_page *page, const struct step *step)
{
	if (step->function) {
		page_spelled(page, step->function, spell_function);
	} else {
		json_frame(&page->json, "name", NULL);
		json_null(&page->json, "builtin");
	}
	if (step->kind == STEP_ENTER)
		json_whole_or_null(&page->json, "argc", step->argc,
				   step->argc != STEP_ARGC_UNKNOWN);
}

static void put_step(struct trace_page *page, const struct step *step,
		     const struct step_value *values)
{
	static const char *const kinds[STEP_KINDS] = { "enter", "exit",	     "resume", "suspend",
						       "op",	"side_exit", "gap" };
	struct json *json = &page->json;

	json_open(json, NULL, '{');
	json_text(json, "event", kinds[step->kind]);
	json_whole(json, "time_ns", step->time_ns);
	json_whole(json, "pid", step->pid);
	json_whole(json, "tid", step->tid);
	if (step->kind != STEP_GAP)
		json_whole(json, "depth", step->depth);
	if (step->kind == STEP_OP) {
		page_json_text(page, "name", step->op);
		page_json_values(page, step, values);
	} else if (step->kind == STEP_SIDE_EXIT) {
		page_json_side_exit(page, step);
	} else if (step->kind == STEP_GAP) {
		page_json_gap(page, step);
	} else {
		put_frame(page, step);
	}
	json_close(json, '}');
}

static void put_end(struct trace_page *page, const struct recording *rec)
{
	json_open(&page->json, NULL, '{');
	json_text(&page->json, "event", "end");
	page_json_summary(page, rec);
	json_close(&page->json, '}');
}

const struct trace_format trace_json = {
	.name = "json", .extensions = { ".json", ".jsonl" }, .step = put_step, .end = put_end
};
