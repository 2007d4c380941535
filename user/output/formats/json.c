/* The saved recording, which saved/ reads back. */
#include "output/formats/json.h"

#include <math.h>

#include "output/format.h"
#include "output/numbering.h"
#include "output/rates.h"
#include "output/shares.h"
#include "output/words.h"

/* A frame is spelled once, however many stacks it is in. */
struct spellings {
	struct numbering frames;
	struct json json;   /* all of them, one after another */
	VEC(size_t) starts; /* by number, and the end of the last */
};

struct document {
	struct json *json;
	const struct recording *rec;
	bool lines;
	struct spellings *spellings;
};

void json_frame(struct json *json, const char *key, const struct frame *frame)
{
	static const struct frame unknown;

	frame = frame ?: &unknown;
	json_text(json, key, frame->name);
	json_text(json, "file", frame->file);
	json_whole_or_null(json, "line", frame->line, frame->line);
	if (frame->variant)
		json_text(json, "variant", frame->variant);
}

static void put_frame(struct json *json, const char *key, const struct frame *frame)
{
	json_frame(json, key, frame);
	if (frame && frame->builtin)
		json_flag(json, "builtin", true);
	if (frame && frame->native)
		json_flag(json, "native", true);
}

static void put_first_lines(struct json *json, const struct stack *innermost)
{
	const struct stack *stack = innermost;

	while (stack && !stack->frame->first_line)
		stack = stack->caller;
	if (!stack)
		return;
	json_open(json, "first_lines", '[');
	for (stack = innermost; stack; stack = stack->caller)
		json_whole_or_null(json, NULL, stack->frame->first_line, stack->frame->first_line);
	json_close(json, ']');
}

void json_stack(struct json *json, const struct stack *innermost)
{
	json_open(json, "stack", '[');
	for (const struct stack *stack = innermost; stack; stack = stack->caller) {
		json_open(json, NULL, '{');
		put_frame(json, "name", stack->frame);
		json_close(json, '}');
	}
	json_close(json, ']');
	put_first_lines(json, innermost);
}

static void put_spelled(struct json *json, struct spellings *known, const struct frame *frame)
{
	size_t number = number_of(&known->frames, frame);

	if (number + 1 >= known->starts.count) {
		known->json.follows = false;
		json_open(&known->json, NULL, '{');
		put_frame(&known->json, "name", frame);
		json_close(&known->json, '}');
		vec_push(&known->starts, known->json.text.count);
	}
	json_start(json, NULL);
	buffer_bytes(&json->text, known->json.text.items + known->starts.items[number],
		     known->starts.items[number + 1] - known->starts.items[number]);
}

static void put_stack(const struct document *doc, const struct row_key *key)
{
	json_open(doc->json, "stack", '[');
	for (const struct stack *stack = key->stack; stack; stack = stack->caller)
		put_spelled(doc->json, doc->spellings, stack->frame);
	json_close(doc->json, ']');
	put_first_lines(doc->json, key->stack);
	json_flag(doc->json, "truncated", key->truncated);
}

static void put_operands(struct json *json, const struct operands *operands)
{
	if (!operands) {
		json_text(json, "operands", NULL);
		return;
	}
	json_open(json, "operands", '[');
	for (int i = 0; i < MOST_OPERANDS && operands->types[i]; i++)
		json_text(json, NULL, operands->types[i]);
	if (operands->member)
		json_text(json, NULL, operands->member);
	json_close(json, ']');
	if (operands->member)
		json_text(json, "member", operands->member);
}

static void put_exit(const struct document *doc, const struct row_key *key)
{
	if (doc->rec->command != COMMAND_EXITS)
		return;
	json_text(doc->json, "reason", key->reason);
	json_text(doc->json, "op", key->op);
	if (key->operands || !doc->rec->target.unrated)
		put_operands(doc->json, key->operands);
}

static void open_on_a_line(const struct document *doc, const char *key, char bracket)
{
	if (doc->lines)
		json_break(doc->json);
	json_open(doc->json, key, bracket);
}

static void close_row(struct json *json, const struct row_key *key)
{
	if (key->tier)
		json_text(json, "tier", key->tier);
	if (key->native)
		json_text(json, "native", key->native);
	if (key->activity) {
		json_text(json, "state", state_name(key->activity));
		json_text(json, "wait", wait_names[key->activity]);
	}
	if (key->pid)
		json_whole(json, "pid", key->pid);
	json_close(json, '}');
}

static void put_op_row(const struct document *doc, const struct row *row)
{
	json_text(doc->json, "name", row->key.op);
	json_whole(doc->json, "count", row->value.count);
	if (doc->rec->by_function)
		put_frame(doc->json, "function", row->key.function);
	if (doc->rec->grain && row->key.function && row->key.function->first_line)
		json_whole(doc->json, "first_line", row->key.function->first_line);
	if (doc->rec->grain == GRAIN_INSTRUCTION)
		json_whole_or_null(doc->json, "offset", row->key.instruction - 1,
				   row->key.instruction);
	if (doc->rec->pairs)
		json_text(doc->json, "next", row->key.next);
}

static void put_call_row(const struct document *doc, const struct row *row)
{
	json_frame(doc->json, "name", row->key.function);
	json_flag(doc->json, "builtin", row->key.function && row->key.function->builtin);
	json_whole(doc->json, "count", row->value.count);
	if (row->value.resumptions)
		json_whole(doc->json, "resumptions", row->value.resumptions);
	json_whole(doc->json, "total_ns", row->value.total_ns);
	json_whole(doc->json, "self_ns", row->value.self_ns);
}

static void put_tiers(struct json *json, const uint64_t tiers[TIERS])
{
	if (!tiers[IN_INTERPRETER] && !tiers[IN_COMPILED] && !tiers[IN_BUILTIN])
		return;
	json_open(json, "tiers", '{');
	for (int i = 0; i < TIERS; i++)
		if (tiers[i])
			json_whole(json, tier_names[i], tiers[i]);
	json_close(json, '}');
}

/* An exit, a sampled stack or a call path. */
static void put_stack_row(const struct document *doc, const struct row *row)
{
	put_exit(doc, &row->key);
	json_whole(doc->json, "count", row->value.count);
	if (doc->rec->command == COMMAND_CALLS)
		json_whole(doc->json, "self_ns", row->value.self_ns);
	put_tiers(doc->json, row->value.tiers);
	if (row->key.tid) {
		json_whole(doc->json, "tid", row->key.tid);
		json_text(doc->json, "thread", row->key.thread);
	}
	put_stack(doc, &row->key);
}

static void put_rows(const struct document *doc, const char *key, const struct rows *rows,
		     void (*put_row)(const struct document *, const struct row *))
{
	const struct row **sorted = rows_sorted(rows);

	open_on_a_line(doc, key, '[');
	for (size_t i = 0; i < rows_count(rows); i++) {
		rows_prefetch_sorted(sorted, i, rows_count(rows));
		open_on_a_line(doc, NULL, '{');
		put_row(doc, sorted[i]);
		close_row(doc->json, &sorted[i]->key);
	}
	json_close(doc->json, ']');
	free(sorted);
}

static void put_recent(const struct document *doc)
{
	open_on_a_line(doc, "recent", '[');
	vec_each(event, &doc->rec->recent) {
		open_on_a_line(doc, NULL, '{');
		json_whole(doc->json, "id", event->id);
		json_whole(doc->json, "time_ns", event->time_ns);
		json_whole_or_null(doc->json, "tid", event->tid, event->tid);
		put_exit(doc, &event->key);
		put_stack(doc, &event->key);
		close_row(doc->json, &event->key);
	}
	json_close(doc->json, ']');
}

static void put_causes(struct json *json, const char *key, const cause_list *causes)
{
	json_open(json, key, '{');
	vec_each(cause, causes)
		json_named_whole(json, cause->name, cause->count);
	json_close(json, '}');
}

static void put_target(const struct document *doc)
{
	const struct target_facts *target = &doc->rec->target;
	struct json *json = doc->json;

	open_on_a_line(doc, "target", '{');
	json_whole_or_null(json, "pid", target->pid, target->pid);
	json_text(json, "vm", target->vm);
	json_text(json, "version", target->version);
	if (target->cgroup)
		json_text(json, "cgroup", target->cgroup);
	json_whole_or_null(json, "exit_code", target->exit_code, target->exit_code >= 0);
	json_whole_or_null(json, "peak_rss_bytes", target->peak_rss_bytes, target->peak_rss_bytes);
	if (target->unverified || !target->unrated)
		json_flag(json, "verified", !target->unverified);
	json_flag(json, "ended", target->ended);
	json_close(json, '}');
}

static void put_times(struct json *json, const struct recording *rec)
{
	bool timed = rec->seconds > 0;

	if (rec->start_unix_ns)
		json_whole(json, "start_unix_ns", rec->start_unix_ns);
	json_real_or_null(json, "seconds", rec->seconds, true);
	json_real_or_null(json, "covered_seconds", rec->covered_seconds, true);
	json_real_or_null(json, "coverage", share_of(rec->covered_seconds, rec->seconds), timed);
	json_real_or_null(json, "overhead", share_of(rec->probe_seconds, rec->seconds),
			  timed && rec->probe_seconds >= 0);
}

static void put_true_rate(struct json *json, const struct recording *rec)
{
	struct true_rate rate;

	if (rec->loads.windows) {
		json_open(json, "windows", '{');
		json_whole(json, "count", rec->loads.windows);
		json_real_or_null(json, "load_sum", rec->loads.sum, true);
		json_real_or_null(json, "load_squares", rec->loads.squares, true);
		json_close(json, '}');
	}
	if (!is_governed(rec) || rec->command == COMMAND_TRACE)
		return;
	rate = true_rate_of(rec);
	json_open(json, "per_second", '{');
	json_real_or_null(json, "at_least", rate.least, isfinite(rate.least));
	json_real_or_null(json, "estimate", rate.likely, isnormal(rate.likely));
	json_real_or_null(json, "at_most", rate.most, isnormal(rate.most));
	json_close(json, '}');
}

static void put_shares(struct json *json, const struct recording *rec)
{
	struct shares shares = shares_of(rec);
	double tiered = (double)shares.interpreted + (double)shares.compiled;

	if (!shares.total)
		return;
	json_open(json, "shares", '{');
	for (enum share share = 0; share < SHARES; share++)
		json_real_or_null(json, share_names[share],
				  share_of(shares.samples[share], shares.total),
				  shares.is_known[share]);
	json_real_or_null(json, "interpreted", share_of(shares.interpreted, tiered), tiered);
	json_real_or_null(json, "compiled", share_of(shares.compiled, tiered), tiered);
	json_close(json, '}');
}

static void put_summary(struct json *json, const struct recording *rec)
{
	json_whole(json, "format", RECORDING_FORMAT);
	json_text(json, "command", command_names[rec->command]);
	json_text(json, "source", source_names[rec->source]);
	json_text(json, "unit", unit_names[rec->unit]);
	json_flag(json, "exact", rec->exact);
	json_whole(json, "lost", recording_lost(rec));
	put_times(json, rec);
	json_whole_or_null(json, "events", rows_total(&rec->rows).count,
			   rec->command != COMMAND_TRACE);
	json_whole_or_null(json, "rate", rec->rate, rec->rate);
	json_whole_or_null(json, "tracer_peak_bytes", rec->tracer_peak_bytes,
			   rec->tracer_peak_bytes);
	if (rec->command == COMMAND_OPS) {
		json_flag(json, "by_function", rec->by_function);
		json_flag(json, "pairs", rec->pairs);
	}
	if (rec->grain)
		json_text(json, "by", grain_names[rec->grain]);
	if (rec->jit_reasons.count)
		put_causes(json, "jit_reasons", &rec->jit_reasons);
	if (rec->wall)
		json_flag(json, "wall", true);
	if (rec->threads)
		json_flag(json, "threads", true);
	put_true_rate(json, rec);
	put_shares(json, rec);
	put_causes(json, "losses", &rec->losses);
	put_causes(json, "cuts", &rec->cuts);
	json_open(json, "warnings", '[');
	vec_each(warning, &rec->warnings)
		json_text(json, NULL, *warning);
	json_close(json, ']');
}

static void put_sources(const struct document *doc)
{
	open_on_a_line(doc, "sources", '[');
	vec_each(source, &doc->rec->sources) {
		json_open(doc->json, NULL, '{');
		json_text(doc->json, "file", source->file);
		json_text(doc->json, "path", source->path);
		json_whole(doc->json, "bytes", source->bytes);
		json_whole(doc->json, "crc32", source->crc32);
		json_flag(doc->json, "newer_than_process", source->is_newer);
		json_close(doc->json, '}');
	}
	json_close(doc->json, ']');
}

static void put_processes(const struct document *doc)
{
	open_on_a_line(doc, "processes", '[');
	vec_each(process, &doc->rec->processes) {
		json_open(doc->json, NULL, '{');
		json_whole(doc->json, "pid", process->pid);
		json_text(doc->json, "vm", process->vm);
		json_text(doc->json, "version", process->version);
		json_text(doc->json, "source", source_names[process->source]);
		if (process->service)
			json_text(doc->json, "service", process->service);
		json_close(doc->json, '}');
	}
	json_close(doc->json, ']');
}

void json_recording(struct json *json, const struct recording *rec, bool lines)
{
	struct spellings spellings = { .json.depth = 1 };
	const struct document doc = { json, rec, lines, &spellings };

	vec_push(&spellings.starts, 0);
	put_summary(json, rec);
	put_target(&doc);
	if (rec->processes.count)
		put_processes(&doc);
	if (rec->sources.count)
		put_sources(&doc);
	if (rows_count(&rec->paths))
		put_rows(&doc, "paths", &rec->paths, put_stack_row);
	if (rec->recent.count)
		put_recent(&doc);
	put_rows(&doc, command_names[rec->command], &rec->rows,
		 rec->command == COMMAND_OPS	 ? put_op_row
		 : rec->command == COMMAND_CALLS ? put_call_row
						 : put_stack_row);
	numbering_free(&spellings.frames);
	vec_free(&spellings.json.text);
	vec_free(&spellings.starts);
}

static void write_json(FILE *out, const struct recording *rec, const struct render_options *options)
{
	struct json json = { .out = out };

	json_open(&json, NULL, '{');
	json_recording(&json, rec, !options->interval);
	json_close(&json, '}');
}

const struct format format_json = {
	.name = "json",
	.extensions = { ".json", ".jsonl" },
	.series = true,
	.paths = true,
	.write = write_json,
};
