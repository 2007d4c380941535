/* The saved recording. load.c reads it back. */
#include "output/json.h"

#include <inttypes.h>
#include <json-c/json_object.h>

#include "output/writers.h"

void put_json_text(FILE *out, const char *before, const char *text)
{
	struct json_object *string = text ? json_object_new_string(text) : NULL;

	fputs(before, out);
	fputs(json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE), out);
	json_object_put(string);
}

static void put_number(FILE *out, const char *key, uint64_t value, bool known)
{
	if (known)
		fprintf(out, ", \"%s\": %" PRIu64, key, value);
	else
		fprintf(out, ", \"%s\": null", key);
}

static void put_real(FILE *out, const char *key, double value, bool known)
{
	if (known)
		fprintf(out, ", \"%s\": %.9f", key, value);
	else
		put_number(out, key, 0, false);
}

static void put_flag(FILE *out, const char *key, bool value)
{
	fprintf(out, ", \"%s\": %s", key, value ? "true" : "false");
}

/* A name under the key in `before`, then the file and the line. */
static void put_frame(FILE *out, const char *before, const struct frame *frame, bool always_builtin)
{
	static const struct frame unknown;

	frame = frame ?: &unknown;
	put_json_text(out, before, frame->name);
	put_json_text(out, ", \"file\": ", frame->file);
	put_number(out, "line", frame->line, frame->line);
	if (frame->variant)
		put_json_text(out, ", \"variant\": ", frame->variant);
	if (frame->builtin || always_builtin)
		put_flag(out, "builtin", frame->builtin);
}

static void put_first_lines(FILE *out, const struct stack *innermost)
{
	const struct stack *stack = innermost;

	while (stack && !stack->frame->first_line)
		stack = stack->caller;
	if (!stack)
		return;
	fputs(", \"first_lines\": [", out);
	for (stack = innermost; stack; stack = stack->caller) {
		fprintf(out, stack->frame->first_line ? "%u" : "null", stack->frame->first_line);
		fputs(stack->caller ? ", " : "]", out);
	}
}

static void put_stack(FILE *out, const struct row_key *key)
{
	fputs(", \"stack\": [", out);
	for (const struct stack *stack = key->stack; stack; stack = stack->caller) {
		put_frame(out, "{\"name\": ", stack->frame, false);
		fputs(stack->caller ? "}, " : "}", out);
	}
	fputc(']', out);
	put_first_lines(out, key->stack);
	put_flag(out, "truncated", key->truncated);
}

static void put_exit(FILE *out, const char *before, const struct row_key *key)
{
	put_json_text(out, before, key->reason);
	put_json_text(out, ", \"op\": ", key->op);
}

static void end_row(FILE *out, const struct row_key *key)
{
	if (key->tier)
		put_json_text(out, ", \"tier\": ", key->tier);
	if (key->native)
		put_json_text(out, ", \"native\": ", key->native);
	if (key->pid)
		put_number(out, "pid", key->pid, true);
	fputc('}', out);
}

static void put_op_row(FILE *out, const struct recording *rec, const struct row *row)
{
	put_json_text(out, "{\"name\": ", row->key.op);
	put_number(out, "count", row->value.count, true);
	if (rec->by_function)
		put_frame(out, ", \"function\": ", row->key.function, false);
	if (rec->pairs)
		put_json_text(out, ", \"next\": ", row->key.next);
}

static void put_call_row(FILE *out, const struct recording *rec, const struct row *row)
{
	(void)rec;
	put_frame(out, "{\"name\": ", row->key.function, true);
	put_number(out, "count", row->value.count, true);
	put_number(out, "total_ns", row->value.total_ns, true);
	put_number(out, "self_ns", row->value.self_ns, true);
}

/* An exit, a sampled stack or a call path. */
static void put_stack_row(FILE *out, const struct recording *rec, const struct row *row)
{
	if (rec->command == COMMAND_EXITS) {
		put_exit(out, "{\"reason\": ", &row->key);
		put_number(out, "count", row->value.count, true);
	} else {
		fprintf(out, "{\"count\": %" PRIu64, row->value.count);
	}
	if (rec->command == COMMAND_CALLS)
		put_number(out, "self_ns", row->value.self_ns, true);
	put_stack(out, &row->key);
}

typedef void row_writer(FILE *, const struct recording *, const struct row *);

/* `newline` is empty if the document takes one line. */
static void put_rows(FILE *out, const struct recording *rec, const char *key,
		     const struct rows *rows, row_writer *put_row, const char *newline)
{
	const struct row **sorted = rows_sorted(rows);

	fprintf(out, ",%s \"%s\": [", newline, key);
	for (size_t i = 0; i < rows_count(rows); i++) {
		fprintf(out, "%s%s", i ? "," : "", newline);
		put_row(out, rec, sorted[i]);
		end_row(out, &sorted[i]->key);
	}
	fputc(']', out);
	free(sorted);
}

static void put_recent(FILE *out, const struct recording *rec, const char *newline)
{
	fprintf(out, ",%s \"recent\": [", newline);
	vec_each(capture, &rec->recent) {
		fprintf(out, "%s%s{\"id\": %" PRIu64, capture == rec->recent.items ? "" : ",",
			newline, capture->id);
		put_number(out, "time_ns", capture->time_ns, true);
		put_number(out, "tid", capture->tid, capture->tid);
		if (rec->command == COMMAND_EXITS)
			put_exit(out, ", \"reason\": ", &capture->key);
		put_stack(out, &capture->key);
		end_row(out, &capture->key);
	}
	fputc(']', out);
}

static void put_causes(FILE *out, const char *key, const cause_list *causes)
{
	fprintf(out, ", \"%s\": {", key);
	vec_each(cause, causes) {
		put_json_text(out, cause == causes->items ? "" : ", ", cause->name);
		fprintf(out, ": %" PRIu64, cause->count);
	}
	fputc('}', out);
}

static void put_target(FILE *out, const struct target_facts *target)
{
	fprintf(out, target->pid ? " \"target\": {\"pid\": %d" : " \"target\": {\"pid\": null",
		target->pid);
	put_json_text(out, ", \"vm\": ", target->vm);
	put_json_text(out, ", \"version\": ", target->version);
	put_number(out, "exit_code", target->exit_code, target->exit_code >= 0);
	put_number(out, "peak_rss_bytes", target->peak_rss_bytes, target->peak_rss_bytes);
	if (target->unverified || !target->unrated)
		put_flag(out, "verified", !target->unverified);
	put_flag(out, "ended", target->ended);
	fputc('}', out);
}

static void put_summary(FILE *out, const struct recording *rec)
{
	bool timed = rec->seconds > 0;

	fprintf(out, "{\"format\": %d", RECORDING_FORMAT);
	put_json_text(out, ", \"command\": ", command_names[rec->command]);
	put_json_text(out, ", \"source\": ", source_names[rec->source]);
	put_json_text(out, ", \"unit\": ", unit_names[rec->unit]);
	put_flag(out, "exact", rec->exact);
	put_number(out, "lost", recording_lost(rec), true);
	if (rec->start_unix_ns)
		put_number(out, "start_unix_ns", rec->start_unix_ns, true);
	put_real(out, "seconds", rec->seconds, true);
	put_real(out, "covered_seconds", rec->covered_seconds, true);
	put_real(out, "coverage", timed ? rec->covered_seconds / rec->seconds : 0, timed);
	put_real(out, "overhead", timed ? rec->probe_seconds / rec->seconds : 0,
		 timed && rec->probe_seconds >= 0);
	put_number(out, "events", rows_total(&rec->rows).count, rec->command != COMMAND_TRACE);
	put_number(out, "rate", rec->rate, rec->rate);
	put_number(out, "tracer_peak_bytes", rec->tracer_peak_bytes, rec->tracer_peak_bytes);
	if (rec->command == COMMAND_OPS) {
		put_flag(out, "by_function", rec->by_function);
		put_flag(out, "pairs", rec->pairs);
	}
	put_causes(out, "losses", &rec->losses);
	put_causes(out, "cuts", &rec->cuts);
	fputs(", \"warnings\": [", out);
	vec_each(warning, &rec->warnings)
		put_json_text(out, warning == rec->warnings.items ? "" : ", ", *warning);
	fputc(']', out);
}

void write_json(FILE *out, const struct recording *rec, const struct render_options *options)
{
	static row_writer *const row_writers[COMMAND_COUNT] = {
		[COMMAND_OPS] = put_op_row,	 [COMMAND_CALLS] = put_call_row,
		[COMMAND_EXITS] = put_stack_row, [COMMAND_STACKS] = put_stack_row,
		[COMMAND_TRACE] = put_stack_row, /* it has a summary, and no rows */
	};
	const char *newline = options->interval ? "" : "\n";

	put_summary(out, rec);
	fprintf(out, ",%s", newline);
	put_target(out, &rec->target);
	if (rows_count(&rec->paths))
		put_rows(out, rec, "paths", &rec->paths, put_stack_row, newline);
	if (rec->recent.count)
		put_recent(out, rec, newline);
	put_rows(out, rec, command_names[rec->command], &rec->rows, row_writers[rec->command],
		 newline);
	fputs("}\n", out);
}
