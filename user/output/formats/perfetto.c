/* A trace as a timeline, in the Trace Event JSON that Perfetto opens: a track for each thread,
 * frames as slices, and opcodes, side exits and gaps as instants. */
#include "output/formats/trace_json.h"
#include "output/words.h"

/* Of a thread that has any. Every slice gets an end, and no end comes without a slice. */
struct open_slices {
	uint64_t thread;
	unsigned count;
	struct step latest;
	UT_hash_handle hh;
};

static void open_event(struct json *json, const char *phase)
{
	json_break(json);
	json_open(json, NULL, '{');
	json_text(json, "ph", phase);
}

static void open_step(struct json *json, const struct step *step, const char *phase)
{
	open_event(json, phase);
	json_whole(json, "ts", step->time_ns / 1000);
	buffer_text(&json->text, ".");
	buffer_number(&json->text, step->time_ns % 1000, 10, 3);
	json_whole(json, "pid", step->pid);
	json_whole(json, "tid", step->tid);
}

static void spell_function(struct json *json, const void *key)
{
	const struct frame *function = key;
	char *name = say_name(function), *place = say_place(function);

	json_text(json, "cat", function->builtin ? "builtin" : "frame");
	json_text(json, "name", name);
	json_open(json, "args", '{');
	json_text(json, "place", place);
	json_close(json, '}');
	free(name);
	free(place);
}

static void end_slices(struct trace_page *page, struct open_slices *slices, unsigned count)
{
	for (; count; count--, slices->count--) {
		open_step(&page->json, &slices->latest, "E");
		json_close(&page->json, '}');
	}
}

static void put_instant(struct trace_page *page, const struct step *step,
			const struct step_value *values)
{
	bool op = step->kind == STEP_OP, gap = step->kind == STEP_GAP;
	struct json *json = &page->json;

	open_step(json, step, "i");
	json_text(json, "s", "t");
	json_text(json, "cat", op ? "op" : gap ? "gap" : "side_exit");
	page_json_text(page, "name", op ? step->op : gap ? "gap" : "side exit");
	json_open(json, "args", '{');
	if (op)
		page_json_values(page, step, values);
	else if (gap)
		page_json_gap(page, step);
	else
		page_json_side_exit(page, step);
	json_close(json, '}');
	json_close(json, '}');
}

static void put_step(struct trace_page *page, const struct step *step,
		     const struct step_value *values)
{
	bool begins = step->kind == STEP_ENTER || step->kind == STEP_RESUME;
	bool ends = step->kind == STEP_EXIT || step->kind == STEP_SUSPEND;
	uint64_t thread = step_thread(step);
	struct open_slices *slices;

	HASH_FIND(hh, page->slices, &thread, sizeof(thread), slices);
	if (!slices) {
		slices = xcalloc(1, sizeof(*slices));
		slices->thread = thread;
		HASH_ADD(hh, page->slices, thread, sizeof(thread), slices);
	}
	/* What happened to the open frames inside a gap is unknown. */
	if (step->kind == STEP_GAP)
		end_slices(page, slices, slices->count);
	slices->latest = *step;
	if (begins) {
		open_step(&page->json, step, "B");
		page_spelled(page, step->function, spell_function);
		json_close(&page->json, '}');
		slices->count++;
	} else if (ends) {
		end_slices(page, slices, slices->count > 0);
	} else {
		put_instant(page, step, values);
	}
	if (!slices->count) {
		HASH_DEL(page->slices, slices);
		free(slices);
	}
}

static void put_end(struct trace_page *page, const struct recording *rec)
{
	for (struct open_slices *slices = page->slices; slices; slices = slices->hh.next)
		end_slices(page, slices, slices->count);
	hash_free(page->slices, free);
	json_close(&page->json, ']');
	json_break(&page->json);
	json_open(&page->json, "vmscope", '{');
	page_json_summary(page, rec);
	json_close(&page->json, '}');
	json_close(&page->json, '}');
}

static void put_beginning(struct trace_page *page)
{
	struct json *json = &page->json;

	json_open(json, NULL, '{');
	json_text(json, "displayTimeUnit", "ns");
	json_open(json, "traceEvents", '[');
	open_event(json, "M");
	json_whole(json, "pid", 0);
	json_text(json, "name", "process_sort_index");
	json_open(json, "args", '{');
	json_whole(json, "sort_index", 0);
	json_close(json, '}');
	json_close(json, '}');
}

const struct trace_format trace_perfetto = {
	.name = "perfetto",
	.extensions = { ".perfetto", ".perfetto.json", ".pftrace", ".perfetto-trace" },
	.begin = put_beginning,
	.step = put_step,
	.end = put_end,
};
