#include "capture/survey.h"

#include <errno.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "capture/options.h"
#include "elf/usdt.h"
#include "elf/emulated.h"
#include "probe/calibrate.h"
#include "vm/choice.h"

struct survey {
	const struct target *target;
	struct builds builds;
	struct kernel kernel;
	struct trap_cost cost; /* zeros if it could not be measured */
};

static json_object *new_text(const char *bytes)
{
	char *text = bytes && *bytes ? text_from_bytes(bytes, strlen(bytes)) : NULL;
	json_object *value = text ? json_object_new_string(text) : NULL;

	free(text);
	return value;
}

/* For these two, an empty text and 0 are null. */
static void put_text(json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, new_text(text));
}

static void put_number(json_object *object, const char *key, uint64_t number)
{
	json_object_object_add(object, key, number ? json_object_new_uint64(number) : NULL);
}

static void put_flag(json_object *object, const char *key, bool flag)
{
	json_object_object_add(object, key, json_object_new_boolean(flag));
}

static json_object *put_child(json_object *object, const char *key, json_object *child)
{
	json_object_object_add(object, key, child);
	return child;
}

static void ignore_record(void *context, const void *record, size_t size)
{
	(void)context, (void)record, (void)size;
}

/* Every BPF object holds the program that calibration times, so any will do. */
static int measure_trap(struct survey *survey, struct error *err)
{
	const struct plan plan = { .object = "usdt" };
	const struct settings settings = { .depth = 1,
					   .work_slots = get_nprocs_conf(),
					   .thread_slots = 1,
					   .function_slots = 1,
					   .locals = 1,
					   .map_entries = 8,
					   .ring_bytes = 4096 };
	struct probes *probes =
		probes_load(&plan, &settings, &survey->kernel, ignore_record, NULL, err);
	struct links *links = links_new(probes);
	struct binary *self = probes ? calibrate_add_sites(links, err) : NULL;
	int code = self ? calibrate_traps(links, &survey->cost) : -ENOTSUP;

	if (self && code)
		links_explain(code, getpid(), err);
	links_free(links);
	binary_close(self);
	probes_free(probes);
	return code;
}

static json_object *survey_kernel(struct survey *survey)
{
	json_object *object = json_object_new_object();
	struct error err = { "", "" };
	struct utsname system;
	bool usable;

	kernel_inspect(&survey->kernel);
	usable = !kernel_check(&survey->kernel, &err) && !measure_trap(survey, &err);
	put_text(object, "release", uname(&system) ? NULL : system.release);
	put_flag(object, "usable", usable);
	put_text(object, "reason", usable ? NULL : err.message);
	put_text(object, "hint", usable ? NULL : err.hint);
	put_flag(object, "btf", survey->kernel.btf);
	put_text(object, "missing_rights", survey->kernel.missing_rights);
	put_text(object, "links",
		 survey->kernel.missing_rights[0] ? NULL
		 : survey->kernel.uprobe_multi	  ? "uprobe_multi"
						  : "perf");
	put_number(object, "trap_ns", survey->cost.trap_ns);
	put_number(object, "step_ns", survey->cost.step_ns);
	return object;
}

/* The mean over the plan's sites. A call is two hits. */
static uint64_t event_cost_ns(const struct survey *survey, const struct instance *instance)
{
	const struct plan *plan = instance->plan;
	enum command command = instance->request->command;
	uint64_t sum = 0, hits = command == COMMAND_CALLS || command == COMMAND_TRACE ? 2 : 1;

	if (plan->sampler || plan->batched || !plan->sites.count)
		return 0;
	if (plan->source == SOURCE_USDT) /* its sites are nops, which the kernel emulates */
		return hits * survey->cost.trap_ns;
	vec_each(site, &plan->sites)
		sum += survey->cost.trap_ns +
		       (x86_is_emulated(instance->vm.module->binary, site->address)
				? 0
				: survey->cost.step_ns);
	return hits * sum / plan->sites.count;
}

static char *say_cost(const struct plan *plan, enum command command, uint64_t ns)
{
	static const char *const events[COMMAND_COUNT] = { "opcode", "call", "exit", "stack",
							   "call" };

	if (plan->sampler)
		return xasprintf("nearly free: %d samples a second of CPU time", DEFAULT_RATE);
	if (plan->batched)
		return xstrdup(command == COMMAND_EXITS
				       ? "one trap for each exit"
				       : "cheap: one trap for each batch of events");
	if (!ns)
		return xasprintf("traps on every %s", events[command]);
	return xasprintf("at least %llu ns for each %s", (unsigned long long)ns, events[command]);
}

static void describe_choice(const struct survey *survey, const struct instance *instance,
			    json_object *object, json_object *warnings)
{
	const struct status *status = &instance->status;
	const struct plan *plan = instance->plan;
	uint64_t ns = event_cost_ns(survey, instance);
	char *cost = say_cost(plan, instance->request->command, ns);

	put_text(object, "source", source_names[plan->source]);
	put_flag(object, "exact", instance_is_exact(instance));
	put_text(object, "cost", cost);
	put_number(object, "event_ns", ns);
	put_number(object, "sites", plan->sites.count);
	vec_each(warning, &status->warnings)
		json_object_array_add(warnings, new_text(*warning));
	/* A notice that only repeats a warning adds nothing here. */
	if (status->notice &&
	    !(status->warnings.count && strstr(status->notice, status->warnings.items[0])))
		json_object_array_add(warnings, new_text(status->notice));
	free(cost);
}

/* What one request would get. Every verdict has the same keys. An alternative source that the VM
 * does not have at all is not worth listing, and gives NULL. */
static json_object *judge(struct survey *survey, const struct request *request, bool alternative)
{
	static const char *const keys[] = { "available", "source", "exact",  "cost",
					    "event_ns",	 "sites",  "reason", "hint" };
	json_object *object, *warnings;
	struct choice choice;
	struct error err;
	enum fit fit = choice_make(&choice, &survey->builds, survey->target, request, &err);
	const char *silence = choice.instance.status.silence;

	if (alternative && (fit == FIT_NOT_OFFERED || fit == FIT_NO_VM))
		return NULL;
	object = json_object_new_object();
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		json_object_object_add(object, keys[i], NULL);
	warnings = put_child(object, "warnings", json_object_new_array());
	put_flag(object, "available", fit == FIT_SERVED && !silence);
	put_text(object, "reason", fit == FIT_SERVED ? silence : err.message);
	/* Elsewhere the cure is to run `info`, where the reader is already. */
	if (fit == FIT_NOT_OFFERED && !request->probes.count)
		error_hint(&err,
			   "a VM that is built with vmscope.h has every command (docs/sdk.md)");
	if (fit == FIT_SERVED)
		describe_choice(survey, &choice.instance, object, warnings);
	else
		put_text(object, "hint", err.hint);
	choice_free(&choice);
	return object;
}

static json_object *survey_command(struct survey *survey, struct request request)
{
	json_object *object = judge(survey, &request, false), *verdict;
	json_object *sources = put_child(object, "sources", json_object_new_object());

	for (request.source = 0; request.source < SOURCE_COUNT; request.source++)
		if ((verdict = judge(survey, &request, true)))
			put_child(sources, source_names[request.source], verdict);
	return object;
}

static int compare_sites(const void *left, const void *right)
{
	const struct usdt_site *a = left, *b = right;

	return strcmp(a->provider, b->provider) ?: strcmp(a->name, b->name);
}

static void list_probes(const struct module *module, json_object *list)
{
	usdt_sites sites = { 0 };
	size_t run = 0;

	usdt_read_sites(module->binary, &sites);
	if (sites.count)
		qsort(sites.items, sites.count, sizeof(*sites.items), compare_sites);
	vec_each(site, &sites) {
		json_object *probe;

		run++;
		if (site + 1 < sites.items + sites.count && !compare_sites(site, site + 1))
			continue;
		probe = json_object_new_object();
		put_text(probe, "provider", site->provider);
		put_text(probe, "name", site->name);
		put_text(probe, "file", module->path);
		put_number(probe, "sites", run);
		put_text(probe, "arguments", site->arguments);
		json_object_array_add(list, probe);
		run = 0;
	}
	usdt_sites_free(&sites);
}

static json_object *survey_vm(const struct target *target, const struct request *request)
{
	json_object *object = json_object_new_object();
	struct vm vm = { .module = &target->modules.items[0] };

	vm_detect(target, request, &vm);
	put_number(object, "pid", target->process ? target->process->pid : 0);
	put_text(object, "vm", vm.name);
	put_text(object, "version", vm.version);
	put_text(object, "file", vm.module ? vm.module->path : NULL);
	return object;
}

json_object *survey_target(const struct target *target, const struct request *request)
{
	json_object *document = json_object_new_object(), *commands, *probes;
	struct survey survey = { .target = target };
	struct request each = *request;

	each.depth = DEFAULT_STACK_DEPTH;
	each.rate = DEFAULT_RATE;
	put_number(document, "format", 1);
	put_text(document, "command", "info");
	put_child(document, "target", survey_vm(target, &each));
	put_child(document, "kernel", survey_kernel(&survey));
	commands = put_child(document, "commands", json_object_new_object());
	for (each.command = 0; each.command < COMMAND_COUNT; each.command++)
		put_child(commands, command_names[each.command], survey_command(&survey, each));
	probes = put_child(document, "probes", json_object_new_array());
	vec_each(module, &target->modules)
		list_probes(module, probes);
	builds_free(&survey.builds);
	return document;
}
