#include "capture/dump.h"

#include <errno.h>
#include <pthread.h>

#include "capture/dump_tasks.h"
#include "capture/dump_threads.h"
#include "probe/kernel.h"
#include "proc/cgroup.h"
#include "vm/choice.h"

struct dumper {
	struct dump *dump;
	struct capture_options options;
	struct binaries binaries;
	struct builds builds;
	unsigned dumped;
};

static void describe(struct dumper *dumper, const struct instance *instance)
{
	struct recording *about = &dumper->dump->about;
	const struct vm *vm = &instance->vm;
	const char *name = symbols_text(about->symbols, vm->name);
	const char *version = symbols_text(about->symbols, vm->version[0] ? vm->version : NULL);

	vec_each(warning, &instance->status.warnings)
		recording_warn(about, "%s", *warning);
	about->target.unverified |= !vm->build->verified;
	if (!dumper->dumped++) {
		about->target.vm = name;
		about->target.version = version;
	}
	if (name != about->target.vm)
		about->target.vm = NULL;
	if (!about->target.vm || version != about->target.version)
		about->target.version = NULL;
	if (!about->target.pid)
		recording_add_process(about,
				      (struct traced_process){ instance->proc->pid, name, version,
							       .source = instance->plan->source });
}

static int dump_instance(struct dumper *dumper, struct instance *instance, struct error *err)
{
	struct names names = { .instance = instance, .symbols = dumper->dump->about.symbols };
	size_t first = dumper->dump->rows.count;
	struct roster roster = { 0 };
	int code;

	instance_poll(instance);
	if (instance->status.refusal.message[0]) {
		*err = instance->status.refusal;
		return -ENOTSUP;
	}
	code = names_open_symbolizer(&names, err)
		       ?: roster_init(&roster, &names, instance->request->depth, err);
	if (!code) {
		dump_threads(dumper->dump, &roster, &dumper->options);
		if (dumper->dump->has_tasks)
			dump_tasks(dumper->dump, first, &roster);
		describe(dumper, instance);
	}
	roster_free(&roster);
	names_free(&names);
	return code;
}

/* A VM with the SDK may be one that vmscope can also read from outside, which needs no help from a
 * thread that is asleep. */
static enum fit choose(struct choice *choice, struct dumper *dumper, const struct target *target,
		       struct error *err)
{
	struct request *request = &dumper->options.request;
	enum fit fit;

	request->source = SOURCE_SAMPLE;
	fit = choice_make(choice, &dumper->builds, target, request, err);
	if (fit == FIT_SERVED || fit == FIT_NO_VM)
		return fit;
	request->source = -1;
	return choice_make(choice, &dumper->builds, target, request, err);
}

static enum fit dump_process(struct dumper *dumper, pid_t pid, pid_list *family, struct error *err)
{
	enum fit fit = FIT_REFUSED;
	struct process proc;
	struct target target;
	struct choice choice;

	if (process_open(&proc, pid, err))
		return FIT_REFUSED;
	if (family)
		process_children(&proc, family);
	if (!target_among(&target, &proc, &dumper->binaries, err)) {
		fit = choose(&choice, dumper, &target, err);
		if (fit == FIT_SERVED && dump_instance(dumper, &choice.instance, err))
			fit = FIT_REFUSED;
		choice_free(&choice);
		target_free(&target);
	}
	process_close(&proc);
	return fit;
}

/* While the VM's binary is being read. A failure is met again, and reported, by looks_open(). */
static void *load_ahead(void *unused)
{
	looks_load();
	return unused;
}

int dump_take(struct dump *dump, const struct capture_options *options, struct error *err)
{
	struct dumper dumper = { dump, *options, .dumped = 0 };
	struct request *request = &dumper.options.request;
	bool children = request->children && !options->cgroup;
	pid_list family = { 0 };
	struct kernel kernel;
	pthread_t loader;
	bool is_loading;

	kernel_inspect(&kernel);
	if (kernel_check(&kernel, err))
		return -EPERM;
	is_loading = !pthread_create(&loader, NULL, load_ahead, NULL);
	*request = (struct request){ COMMAND_STACKS,
				     .threads = true,
				     .own_frames_only = true,
				     .native = request->native,
				     .depth = request->depth ?: DEFAULT_STACK_DEPTH,
				     .jit_file = request->jit_file };
	dump->about.target.pid = sole_pid(options);
	dump->about.target.cgroup = symbols_text(dump->about.symbols, options->cgroup);
	vec_each(pid, &options->pids)
		vec_push(&family, *pid);
	if (options->cgroup) {
		cgroup_processes(options->cgroup, &family);
		error_set(err, "no VM that vmscope knows runs in the cgroup %s", options->cgroup);
	}
	for (size_t i = 0; i < family.count; i++) {
		pid_t pid = family.items[i];
		struct error why;
		enum fit fit = dump_process(&dumper, pid, children ? &family : NULL, &why);
		bool named = i < options->pids.count && fit != FIT_SERVED;
		bool refused = fit != FIT_SERVED && fit != FIT_NO_VM && process_is_running(pid);

		if (refused || (named && !children))
			recording_warn(&dump->about, "PID %d is not shown: %s", pid, why.message);
		if (refused || named)
			*err = why;
	}
	if (is_loading)
		pthread_join(loader, NULL);
	vec_free(&family);
	builds_free(&dumper.builds);
	binaries_free(&dumper.binaries);
	return dumper.dumped ? 0 : -ENOTSUP;
}
