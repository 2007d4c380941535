#include "output/dump.h"
#include "output/formats/json.h"

static void write_task(struct json *json, const struct dump_row *row)
{
	json_text(json, "task", row->task);
	json_open(json, "awaited_by", '[');
	vec_each(waiter, &row->awaited_by)
		json_text(json, NULL, *waiter);
	json_close(json, ']');
}

static void write_row(struct json *json, const struct dump *dump, const struct dump_row *row)
{
	json_break(json);
	json_open(json, NULL, '{');
	json_whole(json, "pid", row->pid);
	json_whole_or_null(json, "tid", row->tid, row->tid);
	json_text(json, "thread", row->thread);
	if (dump->has_tasks)
		write_task(json, row);
	json_text(json, "state", state_name(row->activity));
	json_text(json, "wait", row->is_suspended ? "suspended" : wait_names[row->activity]);
	json_text(json, "syscall", row->syscall);
	json_flag(json, "holds_gil", row->holds_gil);
	json_stack(json, row->stack);
	json_flag(json, "truncated", row->truncated || row->unread);
	json_flag(json, "changed", row->unread);
	json_close(json, '}');
}

void dump_write_json(FILE *out, const struct dump *dump)
{
	const struct target_facts *target = &dump->about.target;
	struct json json = { .out = out };

	json_open(&json, NULL, '{');
	json_whole(&json, "format", RECORDING_FORMAT);
	json_text(&json, "command", "dump");
	json_open(&json, "target", '{');
	json_whole_or_null(&json, "pid", target->pid, target->pid);
	if (target->cgroup)
		json_text(&json, "cgroup", target->cgroup);
	json_text(&json, "vm", target->vm);
	json_text(&json, "version", target->version);
	json_flag(&json, "verified", !target->unverified);
	json_close(&json, '}');
	json_open(&json, "warnings", '[');
	vec_each(warning, &dump->about.warnings)
		json_text(&json, NULL, *warning);
	json_close(&json, ']');
	json_open(&json, "dump", '[');
	vec_each(row, &dump->rows)
		write_row(&json, dump, row);
	json_close(&json, ']');
	json_close(&json, '}');
}
