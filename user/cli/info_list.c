#include "cli/info_list.h"

#include "base/json.h"
#include "output/formats/json.h"
#include "output/table.h"
#include "output/words.h"

static void add_line(struct table *table, const struct held_vm *held)
{
	char *vm = xasprintf("%s%s%s%s", held->vm, held->version ? " " : "", held->version ?: "",
			     say_trust(&(struct target_facts){ .unverified = held->unverified }));
	char pid[16];

	snprintf(pid, sizeof(pid), "%d", held->pid);
	table_add(table, CELL_NUMBER, "PID", pid, held->pid);
	table_add(table, CELL_NAME, "program", held->program ?: "", 0);
	table_add(table, CELL_NAME, "VM", vm, 0);
	for (enum command command = 0; command < COMMAND_COUNT; command++) {
		int source = held->commands[command].source;

		table_add(table, CELL_NAME, command_names[command],
			  source < 0 ? "-" : source_names[source], 0);
	}
	table_end_row(table);
	free(vm);
}

void info_list_text(FILE *out, const struct inventory *inventory)
{
	struct table table = { .title = "The VMs, and the source for each command" };
	table_list tables = { 0 };
	size_t others = 0;

	vec_each(held, &inventory->processes) {
		if (held->vm)
			add_line(&table, held);
		others += !held->vm && !held->failure;
	}
	if (table.cells.count) {
		table_print(out, &table, &(struct render_options){ 0 });
		fputs("\n`vmscope info -p PID` gives the costs, and the cure for each -.\n", out);
	} else {
		fputs("No VM that vmscope knows runs there.\n", out);
	}
	if (others)
		fprintf(out, "Processes that hold no VM: %zu.\n", others);
	vec_each(held, &inventory->processes)
		if (held->failure) {
			fprintf(out, "PID %d could not be read: ", held->pid);
			put_printable(out, held->failure);
			fputc('\n', out);
		}
	vec_push(&tables, table);
	tables_free(&tables);
}

static void put_commands(struct json *json, const struct held_vm *held)
{
	json_open(json, "commands", '{');
	for (enum command command = 0; command < COMMAND_COUNT; command++) {
		int source = held->commands[command].source;

		json_open(json, command_names[command], '{');
		json_flag(json, "available", source >= 0);
		json_text(json, "source", source < 0 ? NULL : source_names[source]);
		json_text(json, "reason", held->commands[command].reason);
		json_close(json, '}');
	}
	json_close(json, '}');
}

static void put_list(struct json *json, const char *key, const struct inventory *inventory,
		     bool vms)
{
	json_open(json, key, '[');
	vec_each(held, &inventory->processes) {
		if (vms != (held->vm != NULL))
			continue;
		json_open(json, NULL, '{');
		json_whole_or_null(json, "pid", held->pid, held->pid);
		json_text(json, "program", held->program);
		if (vms) {
			json_text(json, "vm", held->vm);
			json_text(json, "version", held->version);
			json_flag(json, "verified", !held->unverified);
			put_commands(json, held);
		} else {
			json_text(json, "failure", held->failure);
		}
		json_close(json, '}');
	}
	json_close(json, ']');
}

void info_list_json(FILE *out, const struct inventory *inventory)
{
	struct json json = { .out = out, .pretty = true };

	json_open(&json, NULL, '{');
	json_whole(&json, "format", RECORDING_FORMAT);
	json_text(&json, "command", "info");
	json_text(&json, "cgroup", inventory->cgroup);
	put_list(&json, "processes", inventory, true);
	put_list(&json, "others", inventory, false);
	json_close(&json, '}');
}
