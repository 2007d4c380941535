#include "serve/metrics.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"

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
	[FAMILY_EVENTS] = { "events_total",
			    .help = "All events that were seen, whichever series they are in." },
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
	[FAMILY_UP] = { "target_up",
			.help = "1 while the process runs, or any of the service's with this VM.",
			.gauge = true },
	[FAMILY_TRACED_PROCESSES] = { "traced_processes", .help = "Processes whose VM is traced.",
				      .gauge = true },
	[FAMILY_UNTRACED_PROCESSES] = { "untraced_processes",
					.help = "Processes whose VM was refused or left out; the "
						"log says why.",
					.gauge = true },
	[FAMILY_SHED] = { "shed",
			  .help = "1 while the command is off, to keep vmscope under its limits.",
			  .gauge = true },
	[FAMILY_TRACER_CPU] = { "tracer_cpu_seconds_total", .help = "vmscope's own CPU time.",
				.billionths = true },
	[FAMILY_TRACER_MEMORY] = { "tracer_memory_bytes",
				   .help = "vmscope's own memory, with its maps.", .gauge = true },
};

struct metrics *metrics_new(char *labels, size_t cap)
{
	struct metrics *metrics = xcalloc(1, sizeof(*metrics));

	metrics->labels = labels;
	for (int family = 0; family < RANKED_FAMILIES; family++)
		metrics->places[family] =
			(struct places){ .counts = &metrics->families[family], .most = cap };
	metrics->places[FAMILY_CALLS].times = &metrics->families[FAMILY_SELF_SECONDS];
	return metrics;
}

static struct series *series_for(struct metrics *metrics, enum family family, const char *labels)
{
	return series_get(&metrics->families[family], labels);
}

static void add(struct metrics *metrics, enum family family, const char *labels, uint64_t amount)
{
	series_add(&metrics->families[family], labels, amount);
}

static enum family family_of(const struct recording *rec)
{
	if (rec->command == COMMAND_OPS)
		return rec->unit == UNIT_SAMPLES ? FAMILY_OPCODE_SAMPLES : FAMILY_OPCODES;
	return rec->command == COMMAND_CALLS ? FAMILY_CALLS : FAMILY_EXITS;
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

/* A process that execs may become another VM, and a service may be upgraded; only what ran lately
 * is 1. Each series names its VM once. */
static void set_info(struct metrics *metrics, const struct recording *rec, const char *command)
{
	bool names_vm = strstr(metrics->labels, ",vm=\"");

	for (struct series *old = metrics->families[FAMILY_INFO]; old && rec->processes.count;
	     old = old->hh.next)
		if (!strncmp(old->labels, command, strlen(command)))
			old->value = 0;
	vec_each(process, &rec->processes) {
		struct label name = { "command", command_names[rec->command] },
			     version = { "version", process->version },
			     source = { "source", source_names[process->source] };
		char *labels = names_vm ? LABELS(name, version, source)
					: LABELS(name, { "vm", process->vm }, version, source);

		series_for(metrics, FAMILY_INFO, labels)->value = 1;
		free(labels);
	}
}

void metrics_add(struct metrics *metrics, const struct recording *rec, double budget)
{
	const char *name = command_names[rec->command];
	char *command = LABELS({ "command", name });
	const struct series *exact = series_find(metrics->families[FAMILY_EXACT], command);
	bool was_exact = !exact || exact->value;

	if (rec->command != COMMAND_STACKS)
		places_add(&metrics->places[family_of(rec)], rec, clock_ns());
	add(metrics, FAMILY_EVENTS, command, rows_total(&rec->rows).count);
	add_causes(metrics, FAMILY_LOST, name, &rec->losses);
	add_causes(metrics, FAMILY_CUT, name, &rec->cuts);
	add(metrics, FAMILY_GAPS, command, 0);
	add(metrics, FAMILY_TRACED_SECONDS, command, billionths(rec->seconds));
	add(metrics, FAMILY_COVERED_SECONDS, command, billionths(rec->covered_seconds));
	add(metrics, FAMILY_PROBE_SECONDS, command, billionths(rec->probe_seconds));
	series_for(metrics, FAMILY_EXACT, command)->value = was_exact && rec->exact;
	series_for(metrics, FAMILY_BUDGET, command)->value = billionths(budget);
	series_for(metrics, FAMILY_UP, "")->value = !rec->target.ended;
	metrics->ended_at = rec->target.ended ? metrics->ended_at ?: clock_ns() : 0;
	set_info(metrics, rec, command);
	free(command);
}

void metrics_add_gap(struct metrics *metrics, enum command command, uint64_t ns, bool goes_on)
{
	char *labels = LABELS({ "command", command_names[command] });

	if (series_find(metrics->families[FAMILY_EXACT], labels)) {
		add(metrics, FAMILY_GAPS, labels, !goes_on);
		add(metrics, FAMILY_TRACED_SECONDS, labels, ns);
		series_for(metrics, FAMILY_EXACT, labels)->value = 0;
	}
	free(labels);
}

void metrics_set(struct metrics *metrics, enum family family, int command, uint64_t value)
{
	char *labels = command < 0 ? xstrdup("") : LABELS({ "command", command_names[command] });

	series_for(metrics, family, labels)->value = value;
	free(labels);
}

void metrics_free(struct metrics *metrics)
{
	if (!metrics)
		return;
	for (int family = 0; family < FAMILY_COUNT; family++)
		hash_free(metrics->families[family], free);
	free(metrics->labels);
	free(metrics);
}

static void write_series(FILE *out, enum family family, struct metrics *metrics)
{
	for (struct series *series = metrics->families[family]; series; series = series->hh.next) {
		if (series->is_retired)
			continue;
		series->written = series->value;
		fprintf(out, "vmscope_%s", families[family].name);
		if (metrics->labels[0])
			fprintf(out, "{%s%s}", metrics->labels + 1, series->labels);
		if (families[family].billionths)
			fprintf(out, " %llu.%09llu\n", series->value / NS_PER_SECOND,
				series->value % NS_PER_SECOND);
		else
			fprintf(out, " %" PRIu64 "\n", series->value);
	}
}

void metrics_write(FILE *out, const metrics_list *all)
{
	for (int family = 0; family < FAMILY_COUNT; family++) {
		fprintf(out, "# HELP vmscope_%1$s %2$s\n# TYPE vmscope_%1$s %3$s\n",
			families[family].name, families[family].help,
			families[family].gauge ? "gauge" : "counter");
		vec_each(metrics, all)
			write_series(out, family, *metrics);
	}
}
