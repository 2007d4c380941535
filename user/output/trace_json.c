/* A trace as JSON lines: one object for each step, and a last one about the whole. */
#include <json-c/json.h>

#include "output/trace.h"
#include "output/writers.h"

char *spell_json(const void *text)
{
	struct json_object *string = text ? json_object_new_string(text) : NULL;
	char *quoted =
		xstrdup(json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE));

	json_object_put(string);
	return quoted;
}

void page_json_values(struct trace_page *page, const struct step *step,
		      const struct step_value *values)
{
	page_text(page, "\"offset\": ");
	if (step->offset == STEP_NO_OFFSET)
		page_text(page, "null");
	else
		page_number(page, step->offset, 10, 1);
	page_text(page, ", \"values\": [");
	for (size_t i = 0; i < step->value_count; i++) {
		char *text = value_text(&values[i]), *quoted = spell_json(text);

		page_text(page, i ? ", " : "");
		page_text(page, quoted);
		free(quoted);
		free(text);
	}
	page_text(page, "]");
}

void page_json_side_exit(struct trace_page *page, const struct step *step)
{
	page_text(page, "\"reason\": ");
	page_spelled(page, step->reason, spell_json);
	page_text(page, ", \"op\": ");
	page_spelled(page, step->op, spell_json);
}

void page_json_gap(struct trace_page *page, const struct step *step)
{
	page_text(page, "\"cause\": \"");
	page_text(page, gap_words[step->cause].name);
	page_text(page, "\", \"lost\": ");
	if (step->lost)
		page_number(page, step->lost, 10, 1);
	else
		page_text(page, "null");
}

void page_json_summary(struct trace_page *page, const struct recording *rec)
{
	char *text = NULL;
	size_t size;
	FILE *out = xmemstream(&text, &size);

	write_json(out, rec, &(struct render_options){ .interval = true });
	xmemstream_close(out);
	page_text(page, "\"delivered\": ");
	page_number(page, page->events, 10, 1);
	page_text(page, ", ");
	page_bytes(page, text + 1, strrchr(text, '}') - text - 1);
	free(text);
}

static char *spell_function(const void *key)
{
	const struct frame *function = key;
	char *name = spell_json(function->name), *file = spell_json(function->file);
	char line[16] = "null", *text;

	if (function->line)
		snprintf(line, sizeof(line), "%u", function->line);
	text = xasprintf("\"name\": %s, \"file\": %s, \"line\": %s, \"builtin\": %s", name, file,
			 line, function->builtin ? "true" : "false");
	free(name);
	free(file);
	return text;
}

static void put_frame(struct trace_page *page, const struct step *step)
{
	if (step->function)
		page_spelled(page, step->function, spell_function);
	else
		page_text(page,
			  "\"name\": null, \"file\": null, \"line\": null, \"builtin\": null");
	if (step->kind != STEP_ENTER)
		return;
	page_text(page, ", \"argc\": ");
	if (step->argc == STEP_ARGC_UNKNOWN)
		page_text(page, "null");
	else
		page_number(page, step->argc, 10, 1);
}

static void put_step(struct trace_page *page, const struct step *step,
		     const struct step_value *values)
{
	static const char *const kinds[STEP_KINDS] = { "enter", "exit",	     "resume", "suspend",
						       "op",	"side_exit", "gap" };

	page_text(page, "{\"event\": \"");
	page_text(page, kinds[step->kind]);
	page_text(page, "\", \"time_ns\": ");
	page_number(page, step->time_ns, 10, 1);
	page_text(page, ", \"pid\": ");
	page_number(page, step->pid, 10, 1);
	page_text(page, ", \"tid\": ");
	page_number(page, step->tid, 10, 1);
	if (step->kind != STEP_GAP) {
		page_text(page, ", \"depth\": ");
		page_number(page, step->depth, 10, 1);
	}
	page_text(page, ", ");
	if (step->kind == STEP_OP) {
		page_text(page, "\"name\": ");
		page_spelled(page, step->op, spell_json);
		page_text(page, ", ");
		page_json_values(page, step, values);
	} else if (step->kind == STEP_SIDE_EXIT) {
		page_json_side_exit(page, step);
	} else if (step->kind == STEP_GAP) {
		page_json_gap(page, step);
	} else {
		put_frame(page, step);
	}
	page_text(page, "}\n");
}

static void put_end(struct trace_page *page, const struct recording *rec)
{
	page_text(page, "{\"event\": \"end\", ");
	page_json_summary(page, rec);
	page_text(page, "}\n");
}

const struct trace_format trace_json = {
	.name = "json", .extensions = { ".json", ".jsonl" }, .step = put_step, .end = put_end
};
