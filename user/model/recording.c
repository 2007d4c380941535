#include "model/recording.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define MAX_ALIKE 8
#define DIGITS "0123456789"

const char *const command_names[COMMAND_COUNT] = { "ops", "calls", "exits", "stacks", "trace" };
const char *const source_names[SOURCE_COUNT] = { "sdk", "sample", "uprobe", "usdt" };
const char *const unit_names[UNIT_COUNT] = { "executions", "calls", "exits", "samples" };

const char *const grain_names[GRAIN_COUNT] = { "function", "line", "instruction" };

int name_index(const char *const *names, int count, const char *name)
{
	for (int i = 0; i < count; i++)
		if (!strcasecmp(names[i], name))
			return i;
	return -1;
}

void recording_init(struct recording *rec, struct symbols *symbols, enum command command)
{
	*rec = (struct recording){
		.symbols = symbols,
		.command = command,
		.exact = true,
		.probe_seconds = -1,
		.target.exit_code = -1,
	};
}

void recording_free(struct recording *rec)
{
	vec_free(&rec->losses);
	vec_free(&rec->cuts);
	vec_free(&rec->jit_reasons);
	vec_free(&rec->sources);
	vec_free(&rec->processes);
	vec_free(&rec->warnings);
	vec_free(&rec->recent);
	rows_free(&rec->rows);
	rows_free(&rec->paths);
}

static void add_cause(struct recording *rec, cause_list *causes, const char *name, uint64_t count)
{
	const char *rest = symbols_text(rec->symbols, "other");

	name = symbols_text(rec->symbols, name);
	for (size_t i = 0; i < causes->count; i++)
		if (causes->items[i].name == name) {
			causes->items[i].count = add_saturating(causes->items[i].count, count);
			return;
		}
	if (name != rest && causes->count >= MAX_CAUSES - 1)
		add_cause(rec, causes, rest, count);
	else
		vec_push(causes, (struct cause){ name, count });
}

void recording_lose(struct recording *rec, const char *cause, uint64_t count)
{
	if (!count)
		return;
	add_cause(rec, &rec->losses, cause, count);
	rec->exact = false;
}

void recording_cut(struct recording *rec, const char *cause, uint64_t count)
{
	if (count)
		add_cause(rec, &rec->cuts, cause, count);
}

void recording_add_reason(struct recording *rec, const char *reason, uint64_t count)
{
	if (count)
		add_cause(rec, &rec->jit_reasons, reason, count);
}

struct source_file *recording_source(const struct recording *rec, const char *file)
{
	vec_each(source, &rec->sources)
		if (source->file == file)
			return source;
	return NULL;
}

/* Lines of two different texts do not add up. */
static void merge_source(struct recording *rec, const struct source_file *source)
{
	struct source_file *known = recording_source(rec, source->file);

	if (known)
		known->is_newer |= source->is_newer || known->crc32 != source->crc32;
	else if (rec->sources.count < MAX_SOURCES)
		vec_push(&rec->sources, *source);
}

/* The place of the first process whose PID is not below that. */
static size_t place_of(const struct recording *rec, int pid)
{
	size_t low = 0, high = rec->processes.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (rec->processes.items[middle].pid < pid)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct traced_process *recording_process(const struct recording *rec, int pid)
{
	size_t place = place_of(rec, pid);

	return place < rec->processes.count && rec->processes.items[place].pid == pid
		       ? &rec->processes.items[place]
		       : NULL;
}

/* A process may exec another VM, and a PID may be reused. */
void recording_add_process(struct recording *rec, struct traced_process process)
{
	size_t place = place_of(rec, process.pid), count = rec->processes.count;

	for (; place < count && rec->processes.items[place].pid == process.pid; place++)
		if (rec->processes.items[place].vm == process.vm &&
		    rec->processes.items[place].version == process.version)
			return;
	if (count >= MAX_PROCESSES)
		return;
	vec_push(&rec->processes, process);
	memmove(rec->processes.items + place + 1, rec->processes.items + place,
		(count - place) * sizeof(process));
	rec->processes.items[place] = process;
}

bool recording_is_mixed(const struct recording *rec)
{
	vec_each(process, &rec->processes)
		if (process->vm != rec->processes.items[0].vm)
			return true;
	return false;
}

uint64_t causes_total(const cause_list *causes)
{
	uint64_t total = 0;

	vec_each(cause, causes)
		total = add_saturating(total, cause->count);
	return total;
}

uint64_t recording_lost(const struct recording *rec)
{
	return causes_total(&rec->losses);
}

static bool differ_only_in_numbers(const char *one, const char *other)
{
	do {
		one += strspn(one, DIGITS);
		other += strspn(other, DIGITS);
	} while (*one++ == *other++ && one[-1]);
	return one[-1] == other[-1];
}

bool recording_has_warning(const struct recording *rec, const char *sentence)
{
	vec_each(known, &rec->warnings)
		if (!strcmp(*known, sentence))
			return true;
	return false;
}

void recording_warn(struct recording *rec, const char *format, ...)
{
	static const char more[] = "more warnings like these are left out";
	char sentence[2048];
	size_t alike = 0;
	va_list args;

	va_start(args, format);
	vsnprintf(sentence, sizeof(sentence), format, args);
	va_end(args);
	if (recording_has_warning(rec, sentence))
		return;
	vec_each(known, &rec->warnings)
		alike += differ_only_in_numbers(*known, sentence);
	if (alike < MAX_ALIKE && rec->warnings.count < MAX_WARNINGS - 1)
		vec_push(&rec->warnings, symbols_text(rec->symbols, sentence));
	else if (!recording_has_warning(rec, more))
		vec_push(&rec->warnings, symbols_text(rec->symbols, more));
}

void recording_merge(struct recording *into, const struct recording *from)
{
	into->exact &= from->exact;
	into->unmeasured |= from->unmeasured;
	if (!into->start_unix_ns ||
	    (from->start_unix_ns && from->start_unix_ns < into->start_unix_ns))
		into->start_unix_ns = from->start_unix_ns;
	into->seconds += from->seconds;
	into->covered_seconds += from->covered_seconds;
	if (from->probe_seconds >= 0)
		into->probe_seconds =
			from->probe_seconds + (into->probe_seconds > 0 ? into->probe_seconds : 0);
	loads_add(&into->loads, from->loads);
	if (from->tracer_peak_bytes > into->tracer_peak_bytes)
		into->tracer_peak_bytes = from->tracer_peak_bytes;
	vec_each(cause, &from->losses)
		recording_lose(into, cause->name, cause->count);
	vec_each(cause, &from->cuts)
		recording_cut(into, cause->name, cause->count);
	vec_each(reason, &from->jit_reasons)
		recording_add_reason(into, reason->name, reason->count);
	vec_each(source, &from->sources)
		merge_source(into, source);
	vec_each(process, &from->processes)
		recording_add_process(into, *process);
	vec_each(warning, &from->warnings)
		recording_warn(into, "%s", *warning);
	rows_merge(&into->rows, &from->rows);
	rows_merge(&into->paths, &from->paths);
}

void recording_copy_kind(struct recording *into, const struct recording *from)
{
	into->source = from->source;
	into->unit = from->unit;
	into->rate = from->rate;
	into->by_function = from->by_function;
	into->grain = from->grain;
	into->pairs = from->pairs;
	into->wall = from->wall;
	into->threads = from->threads;
	into->target = from->target;
	vec_each(process, &into->processes) {
		if (process->vm != into->target.vm)
			into->target.vm = NULL;
		if (!into->target.vm || process->version != into->target.version)
			into->target.version = NULL;
	}
}
