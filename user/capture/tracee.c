#include "capture/tracee.h"

#include <errno.h>
#include <sys/param.h>

#include "capture/absence.h"
#include "capture/reader.h"
#include "capture/settings.h"
#include "capture/sources.h"
#include "capture/window.h"
#include "vm/choice.h"

#define TICK_NS (100 * NS_PER_MS)
#define QUICK_TICK_NS NS_PER_MS /* while the target is starting, or waits for us */

struct tracee {
	struct tracer *tracer;
	const struct process *proc;
	struct request request;
	struct target target;
	struct choice choice;
	struct settings settings;
	struct probes *probes;
	struct window window;
	struct reader reader;
	struct absence absence;
	struct sources sources;
	pid_t anchor; /* the process's, when the probes were bound to it */
	uint64_t started_at, collected_at, stopped_at, next_tick;
	bool late, has_rows;
};

/* Samples and exact counts cannot be added up. */
static int check_unit(const struct tracee *tracee, struct error *err)
{
	enum unit unit = plan_unit(&tracee->choice.plan, tracee->request.command);

	if (!tracee->tracer->traced || unit == tracee->tracer->unit)
		return 0;
	return fail(err, -ENOTSUP,
		    "%s gives %s, and this report is of %s; trace it by its own PID, or count "
		    "every VM exactly with --exact",
		    vm_title(&tracee->choice.instance.vm).text, unit_names[unit],
		    unit_names[tracee->tracer->unit]);
}

static int load(struct tracee *tracee, struct error *err)
{
	struct instance *instance = &tracee->choice.instance;
	const struct tracer *tracer = tracee->tracer;
	struct kernel kernel = tracer->kernel;
	struct plan plan = tracee->choice.plan;
	int code;

	/* A uprobe_multi link finds a process's memory through its main thread alone. */
	kernel.uprobe_multi &= tracee->anchor == tracee->proc->pid;
	plan.config = instance->config;
	tracee->settings =
		settings_choose(tracer->options, &tracee->request, &plan, tracee->proc, &kernel);
	code = reader_init(&tracee->reader, instance, &tracee->settings, tracer->options,
			   tracer->symbols, err);
	if (code)
		return code;
	tracee->settings.unwind_rows = reader_unwind_room(&tracee->reader);
	tracee->probes = probes_load(&plan, &tracee->settings, &kernel, reader_take_record,
				     &tracee->reader, err);
	if (!tracee->probes)
		return -EINVAL;
	probes_shared(tracee->probes)->bias = instance->vm.module->bias;
	probes_shared(tracee->probes)->bound = instance->vm.module->mapped;
	reader_begin(&tracee->reader, tracee->probes);
	return 0;
}

static int start(struct tracee *tracee, enum arrival arrival, struct error *err)
{
	struct instance *instance = &tracee->choice.instance;
	int code;

	instance->proc = tracee->proc;
	vec_each(module, &tracee->target.modules)
		binary_trim(module->binary);
	code = check_unit(tracee, err) ?: load(tracee, err);
	if (code)
		return code;
	if (instance->status.notice)
		log_line("%s", instance->status.notice);
	tracee->late = arrival == ARRIVAL_LATE && !instance->status.waiting;
	tracee->window = (struct window){ .plan = instance->plan,
					  .follows_children = tracee->request.children,
					  .module = instance->vm.module,
					  .probes = tracee->probes,
					  .proc = tracee->proc };
	code = window_start(&tracee->window, tracee->tracer->options->overhead,
			    tracee->request.rate, err);
	tracee->started_at = tracee->collected_at = clock_ns();
	return code;
}

enum fit tracee_open(struct tracee **opened, struct target *target, const struct process *proc,
		     enum arrival arrival, struct tracer *tracer, struct error *err)
{
	struct tracee *tracee = xcalloc(1, sizeof(*tracee));
	struct request *request = &tracee->request;
	enum fit fit;

	*tracee = (struct tracee){ tracer, proc, tracer->options->request, *target,
				   .anchor = proc->anchor };
	request->rate = request->rate ?: DEFAULT_RATE;
	if (!request->depth)
		request->depth =
			follows_frames(request->command) ? DEFAULT_CALL_DEPTH : DEFAULT_STACK_DEPTH;
	fit = choice_make(&tracee->choice, &tracer->builds, &tracee->target, request, err);
	if (fit == FIT_SERVED && start(tracee, arrival, err))
		fit = FIT_REFUSED;
	if (fit != FIT_SERVED)
		tracee_close(tracee);
	*opened = fit == FIT_SERVED ? tracee : NULL;
	return fit;
}

void tracee_close(struct tracee *tracee)
{
	if (!tracee)
		return;
	window_free(&tracee->window);
	reader_free(&tracee->reader);
	sources_free(&tracee->sources);
	probes_free(tracee->probes);
	choice_free(&tracee->choice);
	target_free(&tracee->target);
	free(tracee);
}

const struct instance *tracee_instance(const struct tracee *tracee)
{
	return &tracee->choice.instance;
}

bool tracee_came_late(const struct tracee *tracee)
{
	return tracee->late;
}

/* Uprobes are bound to one thread. Once it has ended, a perf link stops firing, and a uprobe_multi
 * link goes on but cannot be made again after the governor has closed it. */
static bool has_lost_its_anchor(const struct tracee *tracee)
{
	return tracee->anchor != tracee->proc->anchor && tracee->choice.plan.sites.count &&
	       (!probes_kernel(tracee->probes)->uprobe_multi ||
		tracee->tracer->options->overhead > 0);
}

bool tracee_is_outdated(const struct tracee *tracee)
{
	return tracee->choice.instance.status.outdated || has_lost_its_anchor(tracee);
}

int tracee_fd(const struct tracee *tracee)
{
	return probes_ring_fd(tracee->probes);
}

uint64_t tracee_kernel_bytes(const struct tracee *tracee)
{
	return probes_kernel_bytes(tracee->probes);
}

/* Returns whether the next tick should come soon. */
static bool tick(struct tracee *tracee, uint64_t now, bool last)
{
	volatile struct shared *shared = probes_shared(tracee->probes);
	struct instance *instance = &tracee->choice.instance;

	if (!module_locate(instance->vm.module, tracee->proc))
		return now - tracee->started_at < NS_PER_SECOND;
	shared->bias = instance->vm.module->bias;
	shared->bound = 1;
	instance_poll(instance);
	reader_refresh(&tracee->reader, now);
	if (tracee->tracer->options->sources)
		sources_look(&tracee->sources, tracee->proc);
	if (!tracee->request.children)
		absence_look(&tracee->absence, tracee->proc, now, last);
	/* A trace shows a slow VM's steps without waiting for a batch to fill. */
	if (tracee->settings.trace)
		reader_flush(&tracee->reader, false);
	return instance->status.waiting;
}

static uint64_t look_at_threads(struct tracee *tracee, uint64_t now)
{
	struct reader *reader = &tracee->reader;

	if (!tracee->choice.instance.vm.module->mapped)
		return UINT64_MAX;
	return waits_step(&reader->waits, tracee->window.sampling.rate, now, &reader->pending);
}

uint64_t tracee_step(struct tracee *tracee, uint64_t now)
{
	uint64_t next = window_step(&tracee->window, now);
	uint64_t next_look = look_at_threads(tracee, now);

	probes_consume(tracee->probes);
	if (now >= tracee->next_tick)
		tracee->next_tick = now + (tick(tracee, now, false) ? QUICK_TICK_NS : TICK_NS);
	if (reader_should_rotate(&tracee->reader, now))
		reader_rotate(&tracee->reader, now);
	return MIN(MIN(next, next_look), tracee->next_tick);
}

void tracee_stop(struct tracee *tracee)
{
	struct reader *reader = &tracee->reader;
	bool alive = process_has_memory(tracee->proc), whole;
	uint64_t end;

	if (tracee->stopped_at)
		return;
	if (alive)
		tick(tracee, clock_ns(), true);
	waits_finish(&reader->waits, &reader->pending);
	end = window_mark_end(&tracee->window);
	probes_consume(tracee->probes); /* the partial batches need room */
	whole = reader_flush(reader, true);
	tracee->stopped_at = clock_ns();
	window_stop(&tracee->window);
	reader_read(reader, alive && !tracee->window.account.has_closed ? end : 0);
	if (tracee->settings.trace)
		steps_finish(&reader->steps, tracee->probes, tracee->window.account.window, !whole,
			     &reader->pending);
}

static void warn(const char *sentence, void *rec)
{
	recording_warn(rec, "%s", sentence);
}

static void add_warnings(struct tracee *tracee, struct recording *rec)
{
	const struct status *status = &tracee->choice.instance.status;
	struct symbolizer *symbolizer = tracee->reader.names.symbolizer;
	const struct plan *plan = &tracee->choice.plan;

	vec_each(warning, &status->warnings)
		warn(*warning, rec);
	if (symbolizer && tracee->has_rows) /* an exit is whole without a native name */
		symbolizer_each_warning(symbolizer, rec->command != COMMAND_EXITS && plan->native,
					warn, rec);
	if ((tracee->late || tracee_is_outdated(tracee)) && !plan->sampler) {
		rec->exact = false;
		warn(has_lost_its_anchor(tracee)
			     ? "the thread that the probes were bound to has ended, and events are "
			       "missing from then until they were bound to another"
			     : "a VM started before its probes were in place, so its first events "
			       "are "
			       "missing",
		     rec);
	}
	if (status->silence)
		warn(status->silence, rec);
	else if (tracee->stopped_at && !tracee->has_rows && !tracee->request.children &&
		 rec->command != COMMAND_TRACE)
		absence_explain_empty(&tracee->absence, tracee->proc, rec);
	absence_warn_of_workers(&tracee->absence, tracee->proc, rec);
	if (rec->command == COMMAND_CALLS && !plan->batched && tracee->has_rows)
		recording_warn(
			rec,
			"times include the probes' own cost, about %u ns for each enter and exit",
			tracee->window.account.cost.trap_ns);
}

static void describe_source(const struct tracee *tracee, struct recording *rec)
{
	const struct instance *instance = &tracee->choice.instance;
	const struct plan *plan = instance->plan;
	const struct vm *vm = &instance->vm;

	rec->source = plan->source;
	rec->grain = tracee->request.grain;
	rec->unit = plan_unit(plan, rec->command);
	rec->exact &= instance_is_exact(instance);
	if (rows_count(&tracee->reader.pending.rows))
		rec->unmeasured |= MEASURE_ALL & ~instance->status.measures;
	rec->target.unverified |= !vm->build->verified;
	rec->target.vm = symbols_text(rec->symbols, vm->name);
	rec->target.version = symbols_text(rec->symbols, vm->version[0] ? vm->version : NULL);
}

void tracee_collect(struct tracee *tracee, struct recording *rec)
{
	uint64_t now;
	double seconds;

	if (!tracee->stopped_at) {
		reader_flush(&tracee->reader, false);
		reader_read(&tracee->reader, 0);
	}
	tracee->has_rows |= rows_count(&tracee->reader.pending.rows) > 0;
	describe_source(tracee, rec);
	reader_collect(&tracee->reader, rec, tracee->request.children ? tracee->proc->pid : 0);
	instance_report(&tracee->choice.instance, rec);
	sources_collect(&tracee->sources, tracee->tracer->options->sources, rec);
	now = tracee->stopped_at ?: clock_ns();
	rec->covered_seconds = seconds = (double)(now - tracee->collected_at) / NS_PER_SECOND;
	tracee->collected_at = now;
	window_collect(&tracee->window, rec);
	coverage_add(&tracee->tracer->coverage, seconds, rec->covered_seconds);
	add_warnings(tracee, rec);
}
