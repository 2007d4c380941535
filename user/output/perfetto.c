/* A trace as a timeline, in the Trace Event JSON that Perfetto opens: a track for each thread,
 * frames as slices, and opcodes, side exits and gaps as instants. */
#include "output/trace.h"
#include "output/words.h"

/* Of a thread that has any. Every slice gets an end, and no end comes without a slice. */
struct open_slices {
	uint64_t thread;
	unsigned count;
	struct step latest;
	UT_hash_handle hh;
};

static void begin_event(struct trace_page *page, const struct step *step, const char *phase)
{
	page_text(page, ",\n{\"ph\": \"");
	page_text(page, phase);
	page_text(page, "\", \"ts\": ");
	page_number(page, step->time_ns / 1000, 10, 1);
	page_text(page, ".");
	page_number(page, step->time_ns % 1000, 10, 3);
	page_text(page, ", \"pid\": ");
	page_number(page, step->pid, 10, 1);
	page_text(page, ", \"tid\": ");
	page_number(page, step->tid, 10, 1);
}

static char *spell_function(const void *key)
{
	const struct frame *function = key;
	char *place = say_place(function), *where = spell_json(place);
	char *name = spell_json(function->name);
	char *text = xasprintf(", \"cat\": \"%s\", \"name\": %s, \"args\": {\"place\": %s}}",
			       function->builtin ? "builtin" : "frame", name, where);

	free(name);
	free(where);
	free(place);
	return text;
}

static void end_slices(struct trace_page *page, struct open_slices *slices, unsigned count)
{
	for (; count; count--, slices->count--) {
		begin_event(page, &slices->latest, "E");
		page_text(page, "}");
	}
}

static void put_instant(struct trace_page *page, const struct step *step,
			const struct step_value *values)
{
	begin_event(page, step, "i");
	page_text(page, ", \"s\": \"t\", ");
	if (step->kind == STEP_OP) {
		page_text(page, "\"cat\": \"op\", \"name\": ");
		page_spelled(page, step->op, spell_json);
		page_text(page, ", \"args\": {");
		page_json_values(page, step, values);
	} else if (step->kind == STEP_SIDE_EXIT) {
		page_text(page, "\"cat\": \"side_exit\", \"name\": \"side exit\", \"args\": {");
		page_json_side_exit(page, step);
	} else {
		page_text(page, "\"cat\": \"gap\", \"name\": \"gap\", \"args\": {");
		page_json_gap(page, step);
	}
	page_text(page, "}}");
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
		begin_event(page, step, "B");
		page_spelled(page, step->function, spell_function);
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
	page_text(page, "\n], \"vmscope\": {");
	page_json_summary(page, rec);
	page_text(page, "}}\n");
}

/* The first event lets every other one start with a comma. */
const struct trace_format trace_perfetto = {
	.name = "perfetto",
	.extensions = { ".perfetto", ".perfetto.json", ".pftrace", ".perfetto-trace" },
	.opening = "{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n"
		   "{\"ph\": \"M\", \"pid\": 0, \"name\": \"process_sort_index\", "
		   "\"args\": {\"sort_index\": 0}}",
	.step = put_step,
	.end = put_end,
};
