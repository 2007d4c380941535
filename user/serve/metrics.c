#include "serve/metrics.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "output/breakdown.h"

#define MAX_LABEL_BYTES 200
#define OTHER "other"

struct series {
	uint64_t value;
	UT_hash_handle hh;
	char labels[]; /* as they are written, each after a comma */
};

static const struct {
	const char *name, *help;
	bool gauge;
	bool billionths; /* values are kept as whole numbers, so that sums are exact */
} families[FAMILY_COUNT] = {
	[FAMILY_OPCODES] = { "opcodes_total",
			     .help = "Opcode executions seen while the probes were live." },
	[FAMILY_OPCODE_SAMPLES] = { "opcode_samples_total",
				    .help = "Samples by opcode. They measure time, not "
					    "executions." },
	[FAMILY_CALLS] = { "calls_total", .help = "Calls seen while the probes were live." },
	[FAMILY_SELF_SECONDS] = { "call_self_seconds_total",
				  .help = "Time in a function, less that in its callees.",
				  .billionths = true },
	[FAMILY_EXITS] = { "exits_total",
			   .help = "JIT side exits seen while the probes were live." },
	[FAMILY_LOST] = { "lost_events_total", .help = "Events that are in no series." },
	[FAMILY_CUT] = { "cut_events_total",
			 .help = "Events with a part missing, or left out by design." },
	[FAMILY_GAPS] = { "gaps_total", .help = "Times that it attached afresh, and missed the "
						"events meanwhile." },
	[FAMILY_TRACED_SECONDS] = { "traced_seconds_total", .help = "Time since attaching.",
				    .billionths = true },
	[FAMILY_COVERED_SECONDS] = { "covered_seconds_total",
				     .help = "Time in which the probes were live.",
				     .billionths = true },
	[FAMILY_PROBE_SECONDS] = { "probe_seconds_total",
				   .help = "The target's time in probes. Its rate is the overhead.",
				   .billionths = true },
	[FAMILY_EXACT] = { "exact", .help = "1 if every event since attaching has been counted.",
			   .gauge = true },
	[FAMILY_BUDGET] = { "overhead_budget_ratio",
			    .help = "The share of time that the probes may take; 0 for no limit.",
			    .gauge = true, .billionths = true },
	[FAMILY_INFO] = { "source_info", .help = "The VM, and the source of a command's data.",
			  .gauge = true },
	[FAMILY_UP] = { "target_up", .help = "1 while the process runs.", .gauge = true },
};

struct label {
	const char *name, *value;
};

#define LABELS(...) spell_labels((const struct label[]){ __VA_ARGS__, { 0 } })

/* Control characters are spelt out first, so a value is as safe in a terminal as in Prometheus. */
static void put_value(FILE *out, const char *value)
{
	char *text = text_printable(value ?: "");

	for (size_t i = 0; text[i] && (i < MAX_LABEL_BYTES || (text[i] & 0xc0) == 0x80); i++) {
		if (text[i] == '"' || text[i] == '\\')
			fputc('\\', out);
		fputc(text[i], out);
	}
	free(text);
}

static char *spell_labels(const struct label *labels)
{
	char *text = NULL;
	size_t size;
	FILE *out = xmemstream(&text, &size);

	for (; labels->name; labels++) {
		fprintf(out, ",%s=\"", labels->name);
		put_value(out, labels->value);
		fputc('"', out);
	}
	xmemstream_close(out);
	return text;
}

static struct series *find(const struct metrics *metrics, enum family family, const char *labels)
{
	struct series *series;

	HASH_FIND_STR(metrics->families[family], labels, series);
	return series;
}

static struct series *series_for(struct metrics *metrics, enum family family, const char *labels)
{
	struct series *series = find(metrics, family, labels);
	size_t length = strlen(labels);

	if (!series) {
		series = xcalloc(1, sizeof(*series) + length + 1);
		memcpy(series->labels, labels, length + 1);
		HASH_ADD_KEYPTR(hh, metrics->families[family], series->labels, length, series);
	}
	return series;
}

static void add(struct metrics *metrics, enum family family, const char *labels, uint64_t amount)
{
	struct series *series = series_for(metrics, family, labels);

	series->value = add_saturating(series->value, amount);
}

static char *row_labels(enum command command, const struct row_key *key)
{
	const struct frame *function = key->function ?: &(struct frame){ .name = "[unknown]" };
	char line[16] = "";

	if (command == COMMAND_OPS)
		return LABELS({ "opcode", key->op ?: "[unknown]" });
	if (command == COMMAND_EXITS)
		return LABELS({ "reason", key->reason }, { "opcode", key->op });
	if (function->line)
		snprintf(line, sizeof(line), "%u", function->line);
	/* A label with no name ends the list. */
	return LABELS({ "function", function->name }, { "file", function->file }, { "line", line },
		      { function->variant ? "variant" : NULL, function->variant });
}

static void add_row(struct metrics *metrics, enum family family, const char *labels,
		    struct row_value value)
{
	add(metrics, family, labels, value.count);
	if (family == FAMILY_CALLS)
		add(metrics, FAMILY_SELF_SECONDS, labels, value.self_ns);
}

static enum family family_of(const struct recording *rec)
{
	if (rec->command == COMMAND_OPS)
		return rec->unit == UNIT_SAMPLES ? FAMILY_OPCODE_SAMPLES : FAMILY_OPCODES;
	return rec->command == COMMAND_CALLS ? FAMILY_CALLS : FAMILY_EXITS;
}

/* The largest rows get the free places first. `other` is always there, on top of the cap. */
static void add_rows(struct metrics *metrics, const struct recording *rec)
{
	const struct frame rest = { .name = OTHER };
	char *other = row_labels(
		rec->command, &(struct row_key){ .op = OTHER, .reason = OTHER, .function = &rest });
	enum family family = family_of(rec);
	const struct row **sorted;
	struct rows sums = { 0 };

	add_row(metrics, family, other, (struct row_value){ 0 });
	breakdown_sum(&sums, rec, PART_OP | PART_REASON | PART_FUNCTION);
	sorted = rows_sorted(&sums);
	for (size_t i = 0; i < rows_count(&sums); i++) {
		char *labels = row_labels(rec->command, &sorted[i]->key);
		bool fits = HASH_COUNT(metrics->families[family]) <= metrics->cap ||
			    find(metrics, family, labels);

		add_row(metrics, family, fits ? labels : other, sorted[i]->value);
		free(labels);
	}
	free((void *)sorted);
	rows_free(&sums);
	free(other);
}

static void add_causes(struct metrics *metrics, enum family family, const char *command,
		       const cause_list *causes)
{
	vec_each(cause, causes) {
		char *labels = LABELS({ "command", command }, { "cause", cause->name });

		add(metrics, family, labels, cause->count);
		free(labels);
	}
}

static uint64_t billionths(double value)
{
	return value > 0 ? (uint64_t)(value * NS_PER_SECOND + 0.5) : 0;
}

/* A process that execs may become another VM; only the present one is 1. */
static void set_info(struct metrics *metrics, const struct recording *rec, const char *command)
{
	char *labels =
		LABELS({ "command", command_names[rec->command] }, { "vm", rec->target.vm },
		       { "version", rec->target.version }, { "source", source_names[rec->source] });

	for (struct series *old = metrics->families[FAMILY_INFO]; old; old = old->hh.next)
		if (!strncmp(old->labels, command, strlen(command)))
			old->value = 0;
	series_for(metrics, FAMILY_INFO, labels)->value = 1;
	free(labels);
}

void metrics_add(struct metrics *metrics, const struct recording *rec, double budget)
{
	const char *name = command_names[rec->command];
	char *command = LABELS({ "command", name });
	const struct series *exact = find(metrics, FAMILY_EXACT, command);
	bool was_exact = !exact || exact->value;

	add_rows(metrics, rec);
	add_causes(metrics, FAMILY_LOST, name, &rec->losses);
	add_causes(metrics, FAMILY_CUT, name, &rec->cuts);
	add(metrics, FAMILY_GAPS, command, 0);
	add(metrics, FAMILY_TRACED_SECONDS, command, billionths(rec->seconds));
	add(metrics, FAMILY_COVERED_SECONDS, command, billionths(rec->covered_seconds));
	add(metrics, FAMILY_PROBE_SECONDS, command, billionths(rec->probe_seconds));
	series_for(metrics, FAMILY_EXACT, command)->value = was_exact && rec->exact;
	series_for(metrics, FAMILY_BUDGET, command)->value = billionths(budget);
	series_for(metrics, FAMILY_UP, "")->value = !rec->target.ended;
	set_info(metrics, rec, command);
	free(command);
}

void metrics_add_gap(struct metrics *metrics, enum command command, uint64_t ns)
{
	char *labels = LABELS({ "command", command_names[command] });

	add(metrics, FAMILY_GAPS, labels, 1);
	add(metrics, FAMILY_TRACED_SECONDS, labels, ns);
	series_for(metrics, FAMILY_EXACT, labels)->value = 0;
	free(labels);
}

void metrics_free(struct metrics *metrics)
{
	for (int family = 0; family < FAMILY_COUNT; family++)
		hash_free(metrics->families[family], free);
}

static void write_series(FILE *out, enum family family, const struct metrics *metrics)
{
	for (const struct series *series = metrics->families[family]; series;
	     series = series->hh.next) {
		fprintf(out, "vmscope_%s{pid=\"%d\"%s} ", families[family].name, metrics->pid,
			series->labels);
		if (families[family].billionths)
			fprintf(out, "%llu.%09llu\n", series->value / NS_PER_SECOND,
				series->value % NS_PER_SECOND);
		else
			fprintf(out, "%" PRIu64 "\n", series->value);
	}
}

void metrics_write(FILE *out, const struct metrics *processes, size_t count)
{
	for (int family = 0; family < FAMILY_COUNT; family++) {
		fprintf(out, "# HELP vmscope_%1$s %2$s\n# TYPE vmscope_%1$s %3$s\n",
			families[family].name, families[family].help,
			families[family].gauge ? "gauge" : "counter");
		for (size_t i = 0; i < count; i++)
			write_series(out, family, &processes[i]);
	}
}
