#include "capture/inventory.h"

#include <string.h>

#include "proc/cgroup.h"
#include "vm/choice.h"

struct taker {
	struct symbols *symbols;
	struct request request;
	struct binaries binaries;
	struct builds builds;
};

static void try_commands(struct taker *taker, const struct target *target, struct held_vm *held)
{
	for (enum command command = 0; command < COMMAND_COUNT; command++) {
		struct choice choice;
		struct error why;

		taker->request.command = command;
		held->commands[command].source = -1;
		if (choice_make(&choice, &taker->builds, target, &taker->request, &why) !=
		    FIT_SERVED) {
			held->commands[command].reason = symbols_text(taker->symbols, why.message);
			continue;
		}
		choice.instance.proc = target->process;
		instance_poll(&choice.instance);
		held->commands[command].reason =
			symbols_text(taker->symbols, choice.instance.status.silence);
		if (!choice.instance.status.silence)
			held->commands[command].source = (int)choice.plan.source;
		held->unverified |= !choice.instance.vm.build->verified;
		choice_free(&choice);
	}
}

static int look_inside(struct taker *taker, const struct process *proc, struct held_vm *held,
		       struct error *err)
{
	char *name = process_proc_file(proc, "comm", NULL);
	struct target target;
	struct vm vm;
	int code = target_among(&target, proc, &taker->binaries, err);

	held->program = name ? symbols_bytes(taker->symbols, name, strcspn(name, "\n")) : NULL;
	free(name);
	if (code)
		return code;
	if (vm_detect(&target, &taker->request, &vm)) {
		held->vm = symbols_text(taker->symbols, vm.name);
		held->version = symbols_text(taker->symbols, vm.version[0] ? vm.version : NULL);
		try_commands(taker, &target, held);
	}
	target_free(&target);
	return 0;
}

static int by_pid(const void *one, const void *other)
{
	return ((const struct held_vm *)one)->pid - ((const struct held_vm *)other)->pid;
}

void inventory_take(struct inventory *inventory, const struct capture_options *options)
{
	struct taker taker = { &inventory->symbols, .request = options->request };
	pid_list found = { 0 };

	inventory->cgroup = symbols_text(&inventory->symbols, options->cgroup);
	if (options->cgroup)
		cgroup_processes(options->cgroup, &found);
	vec_each(pid, options->cgroup ? &found : &options->pids) {
		struct held_vm held = { .pid = *pid };
		struct process proc;
		struct error err;
		int code =
			process_open(&proc, *pid, &err) ?: look_inside(&taker, &proc, &held, &err);

		process_close(&proc);
		if (code)
			held.failure = symbols_text(taker.symbols,
						    *pid ? err.message
							 : "it is outside vmscope's PID namespace");
		if (!code || !options->cgroup || !*pid || process_is_running(*pid))
			vec_push(&inventory->processes, held);
	}
	if (inventory->processes.count)
		qsort(inventory->processes.items, inventory->processes.count,
		      sizeof(struct held_vm), by_pid);
	vec_free(&found);
	builds_free(&taker.builds);
	binaries_free(&taker.binaries);
}

void inventory_free(struct inventory *inventory)
{
	vec_free(&inventory->processes);
	symbols_free(&inventory->symbols);
}
