#include "output/saved/decode.h"

#include <json-c/linkhash.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "output/shares.h"

#define MAX_TEXT_BYTES (2 << 20) /* as written, so that a row of them is a value that fits */
#define MAX_CAUSE_BYTES 1024

static void complain(struct decoder *decoder, const char *key, const char *complaint)
{
	if (!decoder->problem[0])
		snprintf(decoder->problem, sizeof(decoder->problem), "\"%.64s\" %s", key,
			 complaint);
}

static struct json_object *checked(struct decoder *decoder, const char *key,
				   struct json_object *value, enum json_type type)
{
	static const char *const complaints[] = {
		[json_type_boolean] = "must be true or false",
		[json_type_object] = "must hold an object",
		[json_type_array] = "must be a list",
		[json_type_string] = "must hold text",
	};

	if (json_object_is_type(value, type))
		return value;
	complain(decoder, key, complaints[type]);
	return NULL;
}

/* NULL if it is absent or null. Of what is not an object, every member is absent. */
static struct json_object *member(struct decoder *decoder, struct json_object *object,
				  const char *key, enum json_type type)
{
	struct json_object *value = json_object_object_get(object, key);

	return value ? checked(decoder, key, value, type) : NULL;
}

static bool has(struct json_object *object, const char *key)
{
	return json_object_object_get_ex(object, key, NULL);
}

static void require(struct decoder *decoder, struct json_object *object, const char *key)
{
	if (!json_object_object_get(object, key))
		complain(decoder, key, "is missing");
}

/* Escapes can make a text six times as long. */
static bool can_be_saved(const char *text, size_t size_read)
{
	struct buffer written = { 0 };

	if (size_read < MAX_TEXT_BYTES / 8)
		return true;
	json_quote(&written, text);
	free(written.items);
	return written.count <= MAX_TEXT_BYTES;
}

static const char *as_text(struct decoder *decoder, const char *key, struct json_object *value)
{
	size_t size = json_object_get_string_len(value);
	const char *text;

	if (!value)
		return NULL;
	text = symbols_bytes(decoder->rec->symbols, json_object_get_string(value), size);
	if (!can_be_saved(text, size))
		complain(decoder, key, "is too large");
	return text;
}

static const char *get_text(struct decoder *decoder, struct json_object *object, const char *key)
{
	return as_text(decoder, key, member(decoder, object, key, json_type_string));
}

static bool get_flag(struct decoder *decoder, struct json_object *object, const char *key)
{
	return json_object_get_boolean(member(decoder, object, key, json_type_boolean));
}

static double as_real(struct decoder *decoder, const char *key, struct json_object *value,
		      double most, double absent)
{
	double real;

	if (!value)
		return absent;
	real = json_object_is_type(value, json_type_int) ||
			       json_object_is_type(value, json_type_double)
		       ? json_object_get_double(value)
		       : -1;
	if (real >= 0 && real <= most)
		return real;
	complain(decoder, key, real > most ? "is too large" : "must be a number, and not negative");
	return absent;
}

static double get_real(struct decoder *decoder, struct json_object *object, const char *key,
		       double most, double absent)
{
	return as_real(decoder, key, json_object_object_get(object, key), most, absent);
}

/* Tools that keep numbers as doubles write 9.0 or 1e+20, which are whole too. */
static uint64_t as_whole(struct decoder *decoder, const char *key, struct json_object *value,
			 uint64_t most)
{
	double real = as_real(decoder, key, value, most, 0);

	if (real != floor(real))
		complain(decoder, key, "must be a whole number");
	if (real >= 0x1p64 && json_object_is_type(value, json_type_double))
		return UINT64_MAX;
	return real ? json_object_get_uint64(value) : 0;
}

static uint64_t get_whole(struct decoder *decoder, struct json_object *object, const char *key,
			  uint64_t most)
{
	return as_whole(decoder, key, json_object_object_get(object, key), most);
}

static int get_choice(struct decoder *decoder, struct json_object *object, const char *key,
		      const char *const *names, int count)
{
	const char *name = get_text(decoder, object, key);
	int index = name ? name_index(names, count, name) : -1;

	if (index < 0)
		complain(decoder, key,
			 name ? "has a value that this vmscope does not know" : "is missing");
	return index < 0 ? 0 : index;
}

/* In a row, this key holds the name of some compiled code. */
static bool is_native(struct json_object *frame)
{
	struct json_object *value = json_object_object_get(frame, "native");

	return json_object_is_type(value, json_type_boolean) && json_object_get_boolean(value);
}

static const struct frame *get_frame(struct decoder *decoder, struct json_object *object,
				     const char *name_key)
{
	return symbols_frame(decoder->rec->symbols,
			     (struct frame){
				     .name = get_text(decoder, object, name_key),
				     .file = get_text(decoder, object, "file"),
				     .line = get_whole(decoder, object, "line", UINT32_MAX),
				     .variant = get_text(decoder, object, "variant"),
				     .builtin = get_flag(decoder, object, "builtin"),
				     .native = is_native(object),
			     });
}

const struct frame *decode_frame(struct decoder *decoder, struct json_object *frame)
{
	return get_frame(decoder, checked(decoder, "stack", frame, json_type_object), "name");
}

static const struct stack *get_stack(struct decoder *decoder, struct json_object *row)
{
	struct json_object *lines = member(decoder, row, "first_lines", json_type_array);
	struct symbols *symbols = decoder->rec->symbols;
	const struct frame **frames = decoder->stack.items;

	member(decoder, row, "stack", json_type_array);
	if (lines && json_object_array_length(lines) != decoder->stack.count)
		complain(decoder, "first_lines", "must be as long as the stack");
	for (size_t i = 0; lines && i < decoder->stack.count; i++)
		frames[i] =
			symbols_frame_at(symbols, frames[i], frames[i]->line,
					 as_whole(decoder, "first_lines",
						  json_object_array_get_idx(lines, i), UINT32_MAX));
	return symbols_stack_of(symbols, frames, decoder->stack.count);
}

/* A later release may know more kinds of waiting. */
static enum activity get_activity(struct decoder *decoder, struct json_object *row)
{
	const char *state = get_text(decoder, row, "state"), *wait = get_text(decoder, row, "wait");

	if (!state || !strcasecmp(state, state_name(ACTIVITY_RUNNING)))
		return state ? ACTIVITY_RUNNING : ACTIVITY_UNKNOWN;
	for (enum activity activity = WAIT_CPU; wait && activity < WAIT_OTHER; activity++)
		if (!strcasecmp(wait, wait_names[activity]))
			return activity;
	return WAIT_OTHER;
}

static const struct operands *get_operands(struct decoder *decoder, struct json_object *row)
{
	struct json_object *list = member(decoder, row, "operands", json_type_array);
	struct operands operands = { .member = get_text(decoder, row, "member") };
	size_t count = list ? json_object_array_length(list) : 0;

	count -= count && operands.member;
	if (count > MOST_OPERANDS)
		complain(decoder, "operands", "is too large");
	for (size_t i = 0; i < count && i < MOST_OPERANDS; i++)
		operands.types[i] =
			as_text(decoder, "operands",
				checked(decoder, "operands", json_object_array_get_idx(list, i),
					json_type_string));
	return operands.types[0] ? symbols_operands(decoder->rec->symbols, operands) : NULL;
}

static void get_place(struct decoder *decoder, struct json_object *row, struct row_key *key)
{
	if (json_object_object_get(row, "function"))
		key->function = get_frame(decoder, row, "function");
	if (key->function && has(row, "first_line"))
		key->function =
			symbols_frame_at(decoder->rec->symbols, key->function, key->function->line,
					 get_whole(decoder, row, "first_line", UINT32_MAX));
	if (json_object_object_get(row, "offset"))
		key->instruction = get_whole(decoder, row, "offset", UINT32_MAX) + 1;
}

static struct row_key get_key(struct decoder *decoder, const char *list, struct json_object *row)
{
	struct row_key key = {
		.native = get_text(decoder, row, "native"),
		.pid = get_whole(decoder, row, "pid", INT_MAX),
	};

	if (!strcmp(list, "ops")) {
		key.op = get_text(decoder, row, "name");
		key.next = get_text(decoder, row, "next");
		key.tier = get_text(decoder, row, "tier");
		get_place(decoder, row, &key);
		decoder->rec->by_function |= has(row, "function");
		decoder->rec->pairs |= has(row, "next");
	} else if (!strcmp(list, "calls")) {
		key.function = get_frame(decoder, row, "name");
	} else {
		key.reason = get_text(decoder, row, "reason");
		key.op = get_text(decoder, row, "op");
		key.operands = get_operands(decoder, row);
		key.stack = get_stack(decoder, row);
		key.truncated = get_flag(decoder, row, "truncated");
		key.activity = get_activity(decoder, row);
	}
	if (!strcmp(list, "stacks")) {
		key.tid = get_whole(decoder, row, "tid", INT_MAX);
		key.thread = key.tid ? get_text(decoder, row, "thread") : NULL;
	}
	return key;
}

bool is_row_list(const char *key)
{
	for (int command = 0; command < COMMAND_TRACE; command++)
		if (!strcmp(key, command_names[command]))
			return true;
	return !strcmp(key, "paths") || !strcmp(key, "recent");
}

static struct row_value get_value(struct decoder *decoder, struct json_object *row)
{
	struct json_object *tiers = member(decoder, row, "tiers", json_type_object);
	struct row_value value = {
		.count = get_whole(decoder, row, "count", UINT64_MAX),
		.total_ns = get_whole(decoder, row, "total_ns", UINT64_MAX),
		.self_ns = get_whole(decoder, row, "self_ns", UINT64_MAX),
		.resumptions = get_whole(decoder, row, "resumptions", UINT64_MAX),
	};

	for (int i = 0; tiers && i < TIERS; i++)
		value.tiers[i] = get_whole(decoder, tiers, tier_names[i], UINT64_MAX);
	return value;
}

void decode_item(struct decoder *decoder, const char *list, struct json_object *item)
{
	struct json_object *row = checked(decoder, list, item, json_type_object);
	struct row_key key = get_key(decoder, list, row);
	struct recording *rec = decoder->rec;

	if (!strcmp(list, "recent")) {
		require(decoder, row, "id");
		vec_push(&rec->recent,
			 (struct kept_event){
				 .id = get_whole(decoder, row, "id", UINT64_MAX),
				 .time_ns = get_whole(decoder, row, "time_ns", UINT64_MAX),
				 .tid = get_whole(decoder, row, "tid", INT_MAX),
				 .key = key,
			 });
		return;
	}
	require(decoder, row, "count");
	rows_add(!strcmp(list, "paths") ? &rec->paths : &rec->rows, &key, get_value(decoder, row));
}

static void get_causes(struct decoder *decoder, struct json_object *head, const char *key,
		       void (*add)(struct recording *, const char *, uint64_t))
{
	struct json_object *causes = member(decoder, head, key, json_type_object);
	struct json_object_iter cause;

	if (!causes)
		return;
	if (json_object_object_length(causes) > MAX_CAUSES) {
		complain(decoder, key, "is too large");
		return;
	}
	json_object_object_foreachC(causes, cause) if (strlen(cause.key) > MAX_CAUSE_BYTES)
		complain(decoder, key, "is too large");
	else add(decoder->rec, cause.key, get_whole(decoder, causes, cause.key, UINT64_MAX));
}

static void get_notes(struct decoder *decoder, struct json_object *head)
{
	struct json_object *warnings = member(decoder, head, "warnings", json_type_array);
	size_t count = warnings ? json_object_array_length(warnings) : 0;
	uint64_t lost = get_whole(decoder, head, "lost", UINT64_MAX);
	struct recording *rec = decoder->rec;

	get_causes(decoder, head, "losses", recording_lose);
	get_causes(decoder, head, "cuts", recording_cut);
	if (lost > recording_lost(rec))
		recording_lose(rec, "unknown", lost - recording_lost(rec));
	if (count > MAX_WARNINGS)
		complain(decoder, "warnings", "is too large");
	for (size_t i = 0; i < count && !decoder->problem[0]; i++) {
		struct json_object *warning =
			checked(decoder, "warnings", json_object_array_get_idx(warnings, i),
				json_type_string);

		recording_warn(rec, "%s", as_text(decoder, "warnings", warning) ?: "");
	}
}

static void get_sources(struct decoder *decoder, struct json_object *head)
{
	struct json_object *sources = member(decoder, head, "sources", json_type_array);
	size_t count = sources ? json_object_array_length(sources) : 0;

	if (count > MAX_SOURCES)
		complain(decoder, "sources", "is too large");
	for (size_t i = 0; i < count && !decoder->problem[0]; i++) {
		struct json_object *source =
			checked(decoder, "sources", json_object_array_get_idx(sources, i),
				json_type_object);

		require(decoder, source, "file");
		require(decoder, source, "path");
		vec_push(&decoder->rec->sources,
			 (struct source_file){
				 get_text(decoder, source, "file"),
				 get_text(decoder, source, "path"),
				 get_whole(decoder, source, "bytes", UINT64_MAX),
				 get_whole(decoder, source, "crc32", UINT32_MAX),
				 .is_newer = get_flag(decoder, source, "newer_than_process") });
	}
}

static void get_processes(struct decoder *decoder, struct json_object *head)
{
	struct json_object *processes = member(decoder, head, "processes", json_type_array);
	size_t count = processes ? json_object_array_length(processes) : 0;

	if (count > MAX_PROCESSES)
		complain(decoder, "processes", "is too large");
	for (size_t i = 0; i < count && !decoder->problem[0]; i++) {
		struct json_object *process =
			checked(decoder, "processes", json_object_array_get_idx(processes, i),
				json_type_object);

		recording_add_process(
			decoder->rec,
			(struct traced_process){
				get_whole(decoder, process, "pid", INT_MAX),
				get_text(decoder, process, "vm"),
				get_text(decoder, process, "version"),
				get_choice(decoder, process, "source", source_names, SOURCE_COUNT),
				get_text(decoder, process, "service") });
	}
}

static struct target_facts get_target(struct decoder *decoder, struct json_object *target)
{
	int exit_code = get_real(decoder, target, "exit_code", INT_MAX, -1);

	return (struct target_facts){
		.pid = get_whole(decoder, target, "pid", INT_MAX),
		.vm = get_text(decoder, target, "vm"),
		.version = get_text(decoder, target, "version"),
		.cgroup = get_text(decoder, target, "cgroup"),
		.unverified = json_object_object_get(target, "verified") &&
			      !get_flag(decoder, target, "verified"),
		.unrated = !json_object_object_get(target, "verified"),
		.ended = get_flag(decoder, target, "ended") || exit_code >= 0,
		.exit_code = exit_code,
		.peak_rss_bytes = get_whole(decoder, target, "peak_rss_bytes", UINT64_MAX),
	};
}

static struct loads get_loads(struct decoder *decoder, struct json_object *windows)
{
	return (struct loads){ get_whole(decoder, windows, "count", UINT64_MAX),
			       get_real(decoder, windows, "load_sum", 0x1p64, 0),
			       get_real(decoder, windows, "load_squares", 0x1p64, 0) };
}

static void get_command(struct decoder *decoder, struct json_object *head)
{
	struct recording *rec = decoder->rec;

	rec->command = get_choice(decoder, head, "command", command_names, COMMAND_TRACE);
	require(decoder, head, command_names[rec->command]);
	for (enum command other = 0; other < COMMAND_TRACE; other++)
		if (other != rec->command && has(head, command_names[other]))
			complain(decoder, command_names[other],
				 "is not of this recording's command");
	if (rec->command != COMMAND_CALLS && rows_count(&rec->paths))
		complain(decoder, "paths", "is only for `calls`");
}

/* The shares follow from the rows; only which of them were measured does not. */
static void get_measures(struct decoder *decoder, struct json_object *head)
{
	struct json_object *shares = member(decoder, head, "shares", json_type_object);
	bool has_run = false;

	rows_each(row, &decoder->rec->rows)
		has_run |= !is_waiting(row->key.activity);
	for (enum share share = 0; has_run && share < SHARES; share++)
		if (!json_object_object_get(shares, share_names[share]))
			decoder->rec->unmeasured |= share_measure(share);
}

void decode_head(struct decoder *decoder, struct json_object *head)
{
	struct recording *rec = decoder->rec;
	double overhead = get_real(decoder, head, "overhead", MAX_SECONDS, -1);

	get_command(decoder, head);
	rec->source = get_choice(decoder, head, "source", source_names, SOURCE_COUNT);
	rec->unit = get_choice(decoder, head, "unit", unit_names, UNIT_COUNT);
	require(decoder, head, "exact");
	require(decoder, head, "seconds");
	rec->exact = get_flag(decoder, head, "exact");
	rec->by_function |= get_flag(decoder, head, "by_function");
	rec->pairs |= get_flag(decoder, head, "pairs");
	rec->wall = get_flag(decoder, head, "wall");
	rec->threads = get_flag(decoder, head, "threads");
	rec->start_unix_ns = get_whole(decoder, head, "start_unix_ns", UINT64_MAX);
	rec->seconds = get_real(decoder, head, "seconds", MAX_SECONDS, 0);
	rec->covered_seconds =
		get_real(decoder, head, "covered_seconds", MAX_SECONDS, rec->seconds);
	rec->probe_seconds = overhead < 0 ? -1 : overhead * rec->seconds;
	rec->loads = get_loads(decoder, member(decoder, head, "windows", json_type_object));
	rec->rate = get_whole(decoder, head, "rate", UINT_MAX);
	rec->tracer_peak_bytes = get_whole(decoder, head, "tracer_peak_bytes", UINT64_MAX);
	rec->target = get_target(decoder, member(decoder, head, "target", json_type_object));
	if (rec->command == COMMAND_OPS && has(head, "by"))
		rec->grain = get_choice(decoder, head, "by", grain_names, GRAIN_COUNT);
	get_measures(decoder, head);
	get_causes(decoder, head, "jit_reasons", recording_add_reason);
	get_sources(decoder, head);
	get_processes(decoder, head);
	get_notes(decoder, head);
}
