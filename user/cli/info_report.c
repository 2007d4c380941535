#include "cli/info_report.h"

#include <inttypes.h>

#include "base/json.h"
#include "capture/options.h"
#include "output/formats/json.h"
#include "output/words.h"

#define INDENT "           "

/* NULL without the rights to find out. */
static const char *kind_of_links(const struct kernel *kernel)
{
	return kernel->missing_rights[0] ? NULL : kernel->uprobe_multi ? "uprobe_multi" : "perf";
}

/* For these two, an empty text and 0 are null. */
static void member_text(struct json *json, const char *key, const char *text)
{
	json_bytes(json, key, text && *text ? text : NULL, text ? strlen(text) : 0);
}

static void member_number(struct json *json, const char *key, uint64_t number)
{
	json_whole_or_null(json, key, number, number);
}

/* Every verdict has the same keys. */
static void verdict_members(struct json *json, const struct verdict *verdict)
{
	json_flag(json, "available", verdict->available);
	json_text(json, "source", verdict->planned ? source_names[verdict->source] : NULL);
	if (verdict->planned)
		json_flag(json, "exact", verdict->exact);
	else
		json_null(json, "exact");
	member_text(json, "cost", verdict->cost);
	member_number(json, "event_ns", verdict->event_ns);
	member_number(json, "sites", verdict->sites);
	member_text(json, "reason", verdict->why.message);
	member_text(json, "hint", verdict->why.hint);
	json_open(json, "warnings", '[');
	vec_each(warning, &verdict->warnings)
		member_text(json, NULL, *warning);
	json_close(json, ']');
}

static void member_command(struct json *json, const struct findings *findings, enum command command)
{
	json_open(json, command_names[command], '{');
	verdict_members(json, &findings->best[command]);
	json_open(json, "sources", '{');
	for (enum source source = 0; source < SOURCE_COUNT; source++) {
		if (!findings->by_source[command][source].offered)
			continue;
		json_open(json, source_names[source], '{');
		verdict_members(json, &findings->by_source[command][source]);
		json_close(json, '}');
	}
	json_close(json, '}');
	json_close(json, '}');
}

static void member_target(struct json *json, const struct findings *findings)
{
	const struct vm *vm = &findings->vm;

	json_open(json, "target", '{');
	member_number(json, "pid", findings->pid);
	member_text(json, "vm", vm->name);
	member_text(json, "version", vm->version);
	member_text(json, "file", vm->module ? vm->module->path : NULL);
	if (findings->unverified)
		json_flag(json, "verified", false);
	json_close(json, '}');
}

static void member_kernel(struct json *json, const struct machine *machine)
{
	json_open(json, "kernel", '{');
	member_text(json, "release", machine->release);
	json_flag(json, "usable", machine->usable);
	member_text(json, "reason", machine->usable ? NULL : machine->why.message);
	member_text(json, "hint", machine->usable ? NULL : machine->why.hint);
	json_flag(json, "btf", machine->kernel.btf);
	member_text(json, "missing_rights", machine->kernel.missing_rights);
	member_text(json, "links", kind_of_links(&machine->kernel));
	member_number(json, "trap_ns", machine->trap_ns);
	member_number(json, "step_ns", machine->step_ns);
	json_close(json, '}');
}

void info_write_json(FILE *out, const struct findings *findings)
{
	struct json json = { .out = out, .pretty = true };

	json_open(&json, NULL, '{');
	json_whole(&json, "format", RECORDING_FORMAT);
	json_text(&json, "command", "info");
	member_target(&json, findings);
	member_kernel(&json, &findings->machine);
	json_open(&json, "commands", '{');
	for (enum command command = 0; command < COMMAND_COUNT; command++)
		member_command(&json, findings, command);
	json_close(&json, '}');
	json_open(&json, "probes", '[');
	vec_each(probe, &findings->probes) {
		json_open(&json, NULL, '{');
		member_text(&json, "provider", probe->provider);
		member_text(&json, "name", probe->name);
		member_text(&json, "file", probe->file);
		member_number(&json, "sites", probe->sites);
		member_text(&json, "arguments", probe->arguments);
		json_close(&json, '}');
	}
	json_close(&json, ']');
	json_close(&json, '}');
}

/* Writes a text between two others, or nothing at all if it is NULL or empty. */
static void put(FILE *out, const char *before, const char *text, const char *after)
{
	if (!text || !*text)
		return;
	fputs(before, out);
	put_printable(out, text);
	fputs(after, out);
}

static void put_cure(FILE *out, const struct error *why)
{
	put(out, "", why->message, "\n");
	put(out, INDENT "hint: ", why->hint, "\n");
}

static void put_verdict(FILE *out, const struct verdict *verdict)
{
	if (!verdict->available) {
		fputs("unavailable: ", out);
		put_cure(out, &verdict->why);
		return;
	}
	fprintf(out, "%s, %s; %s\n", source_names[verdict->source],
		verdict->exact ? "exact" : "not exact", verdict->cost);
	vec_each(warning, &verdict->warnings)
		put(out, INDENT "note: ", *warning, "\n");
}

static bool is_same_verdict(const struct verdict *a, const struct verdict *b)
{
	return a->planned == b->planned && a->source == b->source &&
	       !strcmp(a->why.message, b->why.message);
}

static void put_command(FILE *out, const struct findings *findings, enum command command)
{
	fprintf(out, "  %-9s", command_names[command]);
	put_verdict(out, &findings->best[command]);
	for (enum source source = 0; source < SOURCE_COUNT; source++) {
		const struct verdict *verdict = &findings->by_source[command][source];

		if (!verdict->offered || is_same_verdict(verdict, &findings->best[command]))
			continue;
		fputs(INDENT "with --source ", out);
		put(out, "", verdict->available ? NULL : source_names[source], ", ");
		put_verdict(out, verdict);
	}
}

static void put_machine(FILE *out, const struct machine *machine)
{
	const struct kernel *kernel = &machine->kernel;

	put(out, "\nLinux ", machine->release, "\n");
	fprintf(out, "  BTF      %s\n", kernel->btf ? "present" : "missing");
	fprintf(out, "  rights   %s%s\n", kernel->missing_rights[0] ? "missing " : "none missing",
		kernel->missing_rights);
	put(out, "  links    ", kind_of_links(kernel),
	    kernel->uprobe_multi ? "\n"
				 : ": without a sound uprobe_multi (Linux 6.10), probes close "
				   "slowly and a budget allows few windows\n");
	if (machine->trap_ns)
		fprintf(out, "  trap     %" PRIu64 " ns", machine->trap_ns);
	if (machine->step_ns)
		fprintf(out, ", and %" PRIu64 " ns more where it is single-stepped",
			machine->step_ns);
	fputs(machine->trap_ns ? "\n" : "", out);
	if (!machine->usable) {
		fputs("  tracing  ", out);
		put_cure(out, &machine->why);
	}
}

static void put_probes(FILE *out, const struct findings *findings, bool each)
{
	if (findings->probes.count)
		fprintf(out, "\nUSDT probes: %zu%s\n", findings->probes.count,
			each ? "" : "; --list-probes shows them");
	for (size_t i = 0; each && i < findings->probes.count; i++) {
		const struct probe_summary *probe = &findings->probes.items[i];

		put(out, "  ", probe->provider, ":");
		put_printable(out, probe->name);
		fprintf(out, "  sites: %zu", probe->sites);
		put(out, "  arguments: ", probe->arguments, "");
		fputc('\n', out);
	}
}

void info_write_text(FILE *out, const struct findings *findings, bool each_probe)
{
	const struct vm *vm = &findings->vm;

	if (findings->pid)
		fprintf(out, "PID %d: ", findings->pid);
	put_printable(out, vm->name[0] ? vm->name : "no VM that vmscope knows");
	put(out, " ", vm->version, "");
	fputs(say_trust(&(struct target_facts){ .unverified = findings->unverified }), out);
	put(out, ", in ", vm->module ? vm->module->path : NULL, "");
	fputs("\n\n", out);
	for (enum command command = 0; command < COMMAND_COUNT; command++)
		put_command(out, findings, command);
	fprintf(out,
		"\nWith -p, probes are held under %g%% of the time, and what is exact becomes an "
		"estimate\nwhen events are frequent; --exact lifts that.\n",
		100 * DEFAULT_OVERHEAD);
	put_machine(out, &findings->machine);
	put_probes(out, findings, each_probe || !vm->name[0]);
}
