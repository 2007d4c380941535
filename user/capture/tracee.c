#include "capture/tracee.h"

#include <errno.h>
#include <sys/param.h>

#include "capture/absence.h"
#include "capture/footprint.h"
#include "capture/settings.h"
#include "capture/sources.h"
#include "capture/window.h"
#include "vm/choice.h"

#define TICK_NS (100 * NS_PER_MS)
#define NAMING_NS (60 * NS_PER_SECOND) /* between looks at threads that are only to be named */
#define QUICK_TICK_NS NS_PER_MS	       /* while the target is starting, or waits for us */

struct tracee {
	struct tracer *tracer;
	const struct process *proc;
	struct request request;
	struct target target;
	struct choice choice;
	struct settings settings;
	struct account *account;
	struct pool *pool;
	struct probes *probes; /* the pool's */
	struct window window;
	struct reader reader;
	struct absence absence;
	struct sources sources;
	pid_t anchor; /* the process's, when the probes were bound to it */
	uint64_t started_at, collected_at, stopped_at, next_tick, next_look;
	uint64_t born_at; /* 0 if it ran before the session began */
	bool late, has_rows;
};

static int find_account(struct tracee *tracee, struct error *err)
{
	const struct vm *vm = &tracee->choice.instance.vm;
	enum unit unit = plan_unit(&tracee->choice.plan, tracee->request.command);
	struct tracer *tracer = tracee->tracer;

	tracee->account = accounts_find(&tracer->accounts, tracer->options->parting, vm->name,
					tracee->proc->pid, &unit);
	if (!tracee->account->traced || unit == tracee->account->unit)
		return 0;
	return fail(err, -ENOTSUP,
		    "%s gives %s, and this report is of %s; trace it by its own PID, or count "
		    "every VM exactly with --exact",
		    vm_title(vm).text, unit_names[unit], unit_names[tracee->account->unit]);
}

static bool shares_probes(const struct tracee *tracee)
{
	return tracee->settings.process_slots > 1;
}

static int load(struct tracee *tracee, struct error *err)
{
	struct instance *instance = &tracee->choice.instance;
	struct tracer *tracer = tracee->tracer;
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
	tracee->pool =
		pool_join(&tracer->pools, &tracee->reader, &plan, &kernel, tracer->step, err);
	tracee->probes = tracee->reader.probes;
	return tracee->pool ? 0 : -EINVAL;
}

static int start(struct tracee *tracee, enum arrival arrival, struct error *err)
{
	struct instance *instance = &tracee->choice.instance;
	int code;

	instance->proc = tracee->proc;
	vec_each(module, &tracee->target.modules)
		if (!binary_is_shared(module->binary))
			binary_trim(module->binary);
	code = find_account(tracee, err) ?: footprint_check(tracee->tracer->options->max_memory, err) ?: load(tracee, err);
	if (code)
		return code;
	if (instance->status.notice)
		log_line("%s", instance->status.notice);
	tracee->late = arrival == ARRIVAL_LATE && !instance->status.waiting;
	tracee->window =
		(struct window){ .plan = instance->plan,
				 .follows_children = tracee->request.children,
				 .module = instance->vm.module,
				 .probes = tracee->probes,
				 .slot = shares_probes(tracee) ? (int)tracee->reader.slot : -1,
				 .proc = tracee->proc };
	code = window_start(&tracee->window, tracee->tracer->options->overhead,
			    tracee->request.rate, err);
	tracee->started_at = tracee->collected_at = clock_ns();
	tracee->born_at = arrival == ARRIVAL_ATTACHED ? 0 : tracee->started_at;
	return code;
}

static struct account *account_of(const struct tracee *tracee)
{
	struct tracer *tracer = tracee->tracer;
	enum parting parting = tracer->options->parting;
	struct vm vm;

	return tracee->account
		       ?: accounts_find(&tracer->accounts, parting,
					parting >= PARTS_BY_VM && vm_detect(&tracee->target,
									    &tracee->request, &vm)
						? vm.name
						: NULL,
					tracee->proc->pid, NULL);
}

enum fit tracee_open(struct tracee **opened, struct account **account, struct target *target,
		     const struct process *proc, enum arrival arrival, struct tracer *tracer,
		     struct error *err)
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
	if (traces_many(tracer->options) && target->process)
		fit = precedents_choose(&tracer->precedents, &tracee->choice, &tracer->builds,
					&tracee->target, request, err);
	else
		fit = choice_make(&tracee->choice, &tracer->builds, &tracee->target, request, err);
	if (fit == FIT_SERVED && start(tracee, arrival, err))
		fit = FIT_REFUSED;
	*account = fit == FIT_SERVED || fit == FIT_REFUSED ? account_of(tracee)
							   : tracer->accounts.items[0];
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
	pool_leave(tracee->pool, &tracee->reader);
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

/* Returns whether the next tick should come soon. */
static bool tick(struct tracee *tracee, uint64_t now, bool last)
{
	struct instance *instance = &tracee->choice.instance;

	if (!module_locate(instance->vm.module, tracee->proc))
		return now - tracee->started_at < NS_PER_SECOND;
	tracee->reader.process->bias = instance->vm.module->bias;
	tracee->reader.process->bound = 1;
	instance_poll(instance);
	reader_refresh(&tracee->reader, now);
	if (tracee->tracer->options->sources)
		sources_look(&tracee->sources, tracee->proc);
	if (!traces_many(tracee->tracer->options))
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
	if (tracee->tracer->options->is_unhurried)
		reader->waits.slow_ns =
			tracer_next_look(tracee->tracer, now, NAMING_NS / tracee->tracer->stretch,
					 tracee->born_at) -
			now;
	return waits_step(&reader->waits, tracee->window.sampling.rate, now, &reader->pending);
}

uint64_t tracee_step(struct tracee *tracee, uint64_t now)
{
	const struct tracer *tracer = tracee->tracer;
	uint64_t next_look = look_at_threads(tracee, now);

	window_reassure(&tracee->window, now);
	if (now >= tracee->next_look)
		tracee->next_look =
			sampling_look(&tracee->window.sampling, now)
				? tracer_next_look(tracer, now, SAMPLING_LOOK_NS, tracee->born_at)
				: UINT64_MAX;
	if (now >= tracee->next_tick)
		tracee->next_tick =
			tick(tracee, now, false)
				? now + QUICK_TICK_NS
				: tracer_next_look(tracer, now, TICK_NS, tracee->born_at);
	return MIN(MIN(tracee->next_look, next_look), tracee->next_tick);
}

static void read_maps(struct tracee *tracee, uint64_t since, uint64_t until)
{
	reader_settle(&tracee->reader);
	pool_read(tracee->pool, shares_probes(tracee) ? since : UINT64_MAX);
	reader_read(&tracee->reader, until);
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
	if (!shares_probes(tracee)) /* else once for all, when they are collected */
		read_maps(tracee, 0, alive && !tracee->window.account.has_closed ? end : 0);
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
	else if (tracee->stopped_at && !tracee->has_rows && !traces_many(tracee->tracer->options) &&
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

void tracee_collect(struct tracee *tracee, uint64_t since)
{
	struct recording *rec = &tracee->account->finished;
	pid_t pid = traces_many(tracee->tracer->options) ? tracee->proc->pid : 0;
	uint64_t now;
	double seconds;

	if (!tracee->stopped_at)
		reader_flush(&tracee->reader, false);
	if (!tracee->stopped_at || shares_probes(tracee))
		read_maps(tracee, since, 0);
	tracee->has_rows |= rows_count(&tracee->reader.pending.rows) > 0;
	describe_source(tracee, rec);
	if (pid)
		recording_add_process(rec, (struct traced_process){ pid, rec->target.vm,
								    rec->target.version,
								    .source = rec->source });
	reader_collect(&tracee->reader, rec, pid);
	instance_report(&tracee->choice.instance, rec);
	sources_collect(&tracee->sources, tracee->tracer->options->sources, rec);
	now = tracee->stopped_at ?: clock_ns();
	rec->covered_seconds = seconds = (double)(now - tracee->collected_at) / NS_PER_SECOND;
	tracee->collected_at = now;
	window_collect(&tracee->window, rec);
	coverage_add(&tracee->account->coverage, seconds, rec->covered_seconds);
	add_warnings(tracee, rec);
}
