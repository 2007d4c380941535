#include "capture/survey.h"

#include <errno.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>
#include <sys/utsname.h>

#include "arch/uprobe.h"
#include "base/text.h"
#include "capture/options.h"
#include "elf/usdt.h"
#include "probe/calibrate.h"
#include "vm/choice.h"

struct survey {
	const struct target *target;
	struct builds builds;
	struct kernel kernel;
	struct trap_cost cost; /* zeros if it could not be measured */
};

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

static void survey_machine(struct survey *survey, struct machine *machine)
{
	struct utsname system;

	kernel_inspect(&survey->kernel);
	machine->kernel = survey->kernel;
	machine->usable = !kernel_check(&survey->kernel, &machine->why) &&
			  !measure_trap(survey, &machine->why);
	machine->trap_ns = survey->cost.trap_ns;
	machine->step_ns = survey->cost.step_ns;
	if (!uname(&system))
		snprintf(machine->release, sizeof(machine->release), "%s", system.release);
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
		       (uprobe_effect(instance->vm.module->binary, site->address) == UPROBE_EMULATED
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
			    struct verdict *verdict)
{
	const struct status *status = &instance->status;
	const struct plan *plan = instance->plan;

	verdict->planned = true;
	verdict->available = !status->silence;
	error_set(&verdict->why, "%s", status->silence ?: "");
	verdict->source = plan->source;
	verdict->exact = instance_is_exact(instance);
	verdict->event_ns = event_cost_ns(survey, instance);
	verdict->cost = say_cost(plan, instance->request->command, verdict->event_ns);
	verdict->sites = plan->sites.count;
	vec_each(warning, &status->warnings)
		vec_push(&verdict->warnings, xstrdup(*warning));
	/* A notice that only repeats a warning adds nothing here. */
	if (status->notice &&
	    !(status->warnings.count && strstr(status->notice, status->warnings.items[0])))
		vec_push(&verdict->warnings, xstrdup(status->notice));
}

static void judge(struct survey *survey, const struct request *request, struct verdict *verdict,
		  bool *unverified)
{
	struct choice choice;
	enum fit fit =
		choice_make(&choice, &survey->builds, survey->target, request, &verdict->why);

	verdict->offered = fit != FIT_NOT_OFFERED && fit != FIT_NO_VM;
	/* Elsewhere the cure is to run `info`, where the reader is already. */
	if (fit == FIT_NOT_OFFERED && !request->probes.count)
		error_hint(&verdict->why,
			   "a VM that is built with vmscope.h has every command (docs/sdk.md)");
	if (fit == FIT_SERVED) {
		describe_choice(survey, &choice.instance, verdict);
		*unverified |= !choice.instance.vm.build->verified;
	}
	choice_free(&choice);
}

static void survey_command(struct survey *survey, struct request request, struct findings *findings)
{
	judge(survey, &request, &findings->best[request.command], &findings->unverified);
	for (request.source = 0; request.source < SOURCE_COUNT; request.source++)
		judge(survey, &request, &findings->by_source[request.command][request.source],
		      &findings->unverified);
}

static int compare_sites(const void *left, const void *right)
{
	const struct usdt_site *a = left, *b = right;

	return strcmp(a->provider, b->provider) ?: strcmp(a->name, b->name);
}

static void list_probes(const struct module *module, struct findings *findings)
{
	usdt_sites sites = { 0 };
	size_t run = 0;

	usdt_read_sites(module->binary, &sites);
	if (sites.count)
		qsort(sites.items, sites.count, sizeof(*sites.items), compare_sites);
	vec_each(site, &sites) {
		run++;
		if (site + 1 < sites.items + sites.count && !compare_sites(site, site + 1))
			continue;
		vec_push(&findings->probes,
			 (struct probe_summary){ xstrdup(site->provider), xstrdup(site->name),
						 xstrdup(site->arguments), module->path, run });
		run = 0;
	}
	usdt_sites_free(&sites);
}

struct findings *survey_target(const struct target *target, const struct request *request)
{
	struct findings *findings = xcalloc(1, sizeof(*findings));
	struct survey survey = { .target = target };
	struct request each = *request;

	each.depth = DEFAULT_STACK_DEPTH;
	each.rate = DEFAULT_RATE;
	findings->pid = target->process ? target->process->pid : 0;
	findings->vm.module = &target->modules.items[0];
	vm_detect(target, &each, &findings->vm);
	survey_machine(&survey, &findings->machine);
	for (each.command = 0; each.command < COMMAND_COUNT; each.command++)
		survey_command(&survey, each, findings);
	vec_each(module, &target->modules)
		list_probes(module, findings);
	builds_free(&survey.builds);
	return findings;
}

static void free_verdict(struct verdict *verdict)
{
	vec_each(warning, &verdict->warnings)
		free(*warning);
	vec_free(&verdict->warnings);
	free(verdict->cost);
}

void findings_free(struct findings *findings)
{
	for (enum command command = 0; command < COMMAND_COUNT; command++) {
		free_verdict(&findings->best[command]);
		for (enum source source = 0; source < SOURCE_COUNT; source++)
			free_verdict(&findings->by_source[command][source]);
	}
	vec_each(probe, &findings->probes) {
		free(probe->provider);
		free(probe->name);
		free(probe->arguments);
	}
	vec_free(&findings->probes);
	free(findings);
}
