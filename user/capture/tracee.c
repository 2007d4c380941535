#include "capture/tracee.h"

#include <errno.h>

#include "base/clock.h"
#include "capture/calls.h"
#include "capture/counts.h"
#include "capture/losses.h"
#include "capture/recent.h"
#include "capture/sdk.h"
#include "capture/settings.h"
#include "capture/steps.h"
#include "capture/window.h"

#define TICK_NS (100 * NS_PER_MS)
#define QUICK_TICK_NS NS_PER_MS /* while the target is starting, or waits for us */
#define MAX_CODE_BYTES (4 << 20)

struct tracee {
	const struct capture_options *options;
	const struct process *proc;
	struct request request;
	struct target target;
	struct plan plan;
	struct settings settings;
	struct probes *probes;
	struct window window;
	struct names names;
	struct counts counts;
	struct calls calls;
	struct steps steps;
	struct recent recent;
	struct sdk *sdk;	  /* NULL for other sources */
	struct recording pending; /* read from the maps, and not collected yet */
	struct shared reported;
	uint64_t started_at, next_tick, rotated_at, entries_at_rotation;
	uint64_t refreshed_at, entries_at_refresh;
	bool late, stopped, has_rows;
};

static void on_record(void *context, const void *record, size_t size)
{
	struct tracee *tracee = context;

	switch (*(const __u32 *)record) {
	case RECORD_PIECE:
	case RECORD_CODE:
	case RECORD_FUNCTION:
		names_record(&tracee->names, record, size);
		break;
	case RECORD_STACK:
		counts_record(&tracee->counts, record, size);
		break;
	case RECORD_EVENTS:
		steps_record(&tracee->steps, record, size);
		break;
	case RECORD_CAPTURE:
		recent_record(&tracee->recent, record);
		break;
	case RECORD_NAMES:
		sdk_names_record(tracee->sdk, record, size);
		break;
	default:
		break;
	}
}

static int start(struct tracee *tracee, enum arrival arrival, const struct kernel *kernel,
		 struct error *err)
{
	struct plan *plan = &tracee->plan;
	int code = plan_make(plan, &tracee->target, &tracee->request, err);

	if (code)
		return code;
	if (tracee->request.trace_exits && plan->source != SOURCE_SDK)
		return fail_hint(err, -ENOTSUP, "`vmscope exits --last` keeps each exit's stack",
				 "--on-exit needs a VM that has the SDK, and %s has not",
				 tracee->target.label);
	vec_each(module, &tracee->target.modules)
		binary_trim(module->binary);
	tracee->settings =
		settings_choose(tracee->options, &tracee->request, plan, tracee->proc, kernel);
	if (plan->native || tracee->request.native) {
		tracee->names.symbolizer =
			symbolizer_open(tracee->proc, tracee->request.jit_file, err);
		if (!tracee->names.symbolizer)
			return -EINVAL;
	}
	tracee->probes = probes_load(plan, &tracee->settings, kernel, on_record, tracee, err);
	if (!tracee->probes)
		return -EINVAL;
	probes_shared(tracee->probes)->bias = plan->vm.module->bias;
	probes_shared(tracee->probes)->bound = plan->vm.module->mapped;
	if (plan->source == SOURCE_SDK)
		tracee->sdk = sdk_open(&tracee->names, tracee->probes, &tracee->request);
	tracee->late = arrival == ARRIVAL_LATE && !(tracee->sdk && sdk_is_waiting(tracee->sdk));
	tracee->window =
		(struct window){ .plan = plan, .probes = tracee->probes, .proc = tracee->proc };
	code = window_start(&tracee->window, tracee->options->overhead, tracee->request.rate, err);
	tracee->started_at = tracee->rotated_at = clock_ns();
	return code;
}

int tracee_open(struct tracee **opened, struct target *target, const struct process *proc,
		enum arrival arrival, const struct capture_options *options,
		const struct kernel *kernel, struct symbols *symbols, struct error *err)
{
	struct tracee *tracee = xcalloc(1, sizeof(*tracee));
	struct request *request = &tracee->request;
	int code;

	*tracee = (struct tracee){
		.options = options,
		.proc = proc,
		.request = options->request,
		.target = *target,
		.names = { .plan = &tracee->plan, .proc = proc, .symbols = symbols },
		.counts = { .names = &tracee->names, .recent = &tracee->recent },
		.recent.log = options->log,
		.steps = { options->timeline, &tracee->names, &tracee->settings,
			   .started = clock_pair_now() },
		.calls = { .names = &tracee->names, .settings = &tracee->settings },
	};
	request->rate = request->rate ?: DEFAULT_RATE;
	if (!request->depth)
		request->depth =
			follows_frames(request->command) ? DEFAULT_CALL_DEPTH : DEFAULT_STACK_DEPTH;
	recording_init(&tracee->pending, symbols, request->command);
	code = start(tracee, arrival, kernel, err);
	if (code)
		tracee_close(tracee);
	*opened = code ? NULL : tracee;
	return code;
}

void tracee_close(struct tracee *tracee)
{
	if (!tracee)
		return;
	window_free(&tracee->window);
	sdk_close(tracee->sdk);
	probes_free(tracee->probes);
	calls_free(&tracee->calls);
	steps_free(&tracee->steps);
	recent_free(&tracee->recent);
	counts_free(&tracee->counts);
	names_free(&tracee->names);
	recording_free(&tracee->pending);
	plan_free(&tracee->plan);
	target_free(&tracee->target);
	free(tracee);
}

const struct plan *tracee_plan(const struct tracee *tracee)
{
	return &tracee->plan;
}

int tracee_fd(const struct tracee *tracee)
{
	return probes_ring_fd(tracee->probes);
}

uint64_t tracee_kernel_bytes(const struct tracee *tracee)
{
	return probes_kernel_bytes(tracee->probes);
}

/* Deleting an entry that a program is adding to would lose a count. So BPF moves on to a new
 * generation of keys, and the old one is read and deleted once no program can be using it. That
 * keeps memory flat however much code the target makes and frees. */
static void rotate_if_full(struct tracee *tracee, uint64_t now)
{
	volatile struct shared *shared = probes_shared(tracee->probes);
	uint64_t entries = shared->entries;
	bool stale = now - tracee->rotated_at > NS_PER_SECOND;

	/* A JIT reuses addresses, so native stacks are named afresh now and then. */
	if (entries - tracee->entries_at_rotation < tracee->settings.map_entries / 4 &&
	    !(stale && tracee->names.code_bytes > MAX_CODE_BYTES) &&
	    !(tracee->names.symbolizer && entries != tracee->entries_at_rotation &&
	      now - tracee->rotated_at > 2 * NS_PER_SECOND))
		return;
	tracee->entries_at_rotation = entries;
	tracee->rotated_at = now;
	shared->generation = ++tracee->names.generation;
	window_pause(&tracee->window);
	kernel_await_programs();
	if (tracee->sdk)
		sdk_read_names(tracee->sdk);
	counts_drain(&tracee->counts, tracee->probes, &tracee->pending, true);
	names_prune(&tracee->names);
}

/* Only a new stack needs to know promptly what lies at its addresses. */
static void refresh_symbols(struct tracee *tracee, uint64_t now)
{
	uint64_t entries = probes_shared(tracee->probes)->entries;

	if (!tracee->names.symbolizer ||
	    (entries == tracee->entries_at_refresh && now - tracee->refreshed_at < NS_PER_SECOND))
		return;
	tracee->entries_at_refresh = entries;
	tracee->refreshed_at = now;
	symbolizer_refresh(tracee->names.symbolizer);
}

/* Returns whether the next tick should come soon. */
static bool tick(struct tracee *tracee, uint64_t now)
{
	volatile struct shared *shared = probes_shared(tracee->probes);
	struct plan *plan = &tracee->plan;

	if (!module_locate(plan->vm.module, tracee->proc))
		return now - tracee->started_at < NS_PER_SECOND;
	shared->bias = plan->vm.module->bias;
	shared->bound = 1;
	if (plan->watch)
		plan->watch(plan, tracee->proc);
	refresh_symbols(tracee, now);
	if (!tracee->options->request.children)
		window_free_children(&tracee->window, now);
	/* A trace shows a slow VM's steps without waiting for a batch to fill. */
	if (tracee->sdk && tracee->settings.trace)
		sdk_square_up(tracee->sdk, &tracee->pending, false);
	return tracee->sdk && sdk_greet(tracee->sdk);
}

uint64_t tracee_step(struct tracee *tracee, uint64_t now)
{
	uint64_t next = window_step(&tracee->window);

	probes_consume(tracee->probes);
	if (now >= tracee->next_tick)
		tracee->next_tick = now + (tick(tracee, now) ? QUICK_TICK_NS : TICK_NS);
	rotate_if_full(tracee, now);
	return next < tracee->next_tick ? next : tracee->next_tick;
}

static void read_maps(struct tracee *tracee, uint64_t until)
{
	struct recording *rec = &tracee->pending;

	if (tracee->names.symbolizer)
		symbolizer_refresh(tracee->names.symbolizer);
	if (tracee->request.command == COMMAND_CALLS && tracee->sdk)
		sdk_empty_caches(tracee->sdk, rec);
	if (tracee->request.command == COMMAND_CALLS)
		calls_drain(&tracee->calls, tracee->probes, rec,
			    tracee->sdk ? sdk_ns_per_tick(tracee->sdk) : 1, until);
	else
		counts_drain(&tracee->counts, tracee->probes, rec, false);
}

void tracee_stop(struct tracee *tracee)
{
	bool alive = process_has_memory(tracee->proc), whole = true;
	uint32_t last_window = tracee->window.live ? tracee->window.number : 0;
	uint64_t end;

	if (tracee->stopped)
		return;
	tracee->stopped = true;
	if (alive)
		tick(tracee, clock_ns());
	end = window_mark_end(&tracee->window);
	probes_consume(tracee->probes); /* the partial batches need room */
	if (tracee->sdk)
		whole = sdk_square_up(tracee->sdk, &tracee->pending, true);
	window_stop(&tracee->window);
	if (alive)
		kernel_await_programs();
	read_maps(tracee, alive && !tracee->window.governor.has_closed ? end : 0);
	if (tracee->settings.trace)
		steps_finish(&tracee->steps, tracee->probes, last_window, !whole, &tracee->pending);
}

static void warn(const char *sentence, void *rec)
{
	recording_warn(rec, "%s", sentence);
}

static void add_warnings(struct tracee *tracee, struct recording *rec)
{
	const struct plan *plan = &tracee->plan;

	vec_each(warning, &plan->warnings)
		warn(*warning, rec);
	if (tracee->names.symbolizer &&
	    tracee->has_rows) /* an exit is whole without a native name */
		symbolizer_each_warning(tracee->names.symbolizer, rec->command != COMMAND_EXITS,
					warn, rec);
	if ((tracee->late || plan->outdated) && !plan->sampler) {
		rec->exact = false;
		warn("a VM started before its probes were in place, so its first events are "
		     "missing",
		     rec);
	}
	if (plan->silence) {
		warn(plan->silence, rec);
	} else if (tracee->stopped && !tracee->has_rows && !tracee->options->request.children &&
		   rec->command != COMMAND_TRACE) {
		recording_warn(rec, "the probes were live, and saw no %s", unit_names[rec->unit]);
	}
	if (rec->command == COMMAND_CALLS && !tracee->sdk && tracee->has_rows)
		recording_warn(
			rec,
			"times include the probes' own cost, about %u ns for each enter and exit",
			tracee->window.cost.trap_ns);
}

void tracee_collect(struct tracee *tracee, struct recording *rec)
{
	static const enum unit units[COMMAND_COUNT] = { UNIT_EXECUTIONS, UNIT_CALLS, UNIT_EXITS,
							UNIT_SAMPLES, UNIT_CALLS };
	struct recording *pending = &tracee->pending;
	const struct plan *plan = &tracee->plan;

	if (!tracee->stopped) {
		if (tracee->sdk)
			sdk_square_up(tracee->sdk, pending, false);
		window_pause(&tracee->window); /* the caller may block while it writes a report */
		read_maps(tracee, 0);
	}
	tracee->has_rows |= rows_count(&pending->rows) > 0;
	rec->source = plan->source;
	rec->unit = plan->sampler ? UNIT_SAMPLES : units[rec->command];
	rec->rate = plan->sampler ? tracee->request.rate : 0;
	rec->exact &= !plan->sampler && !plan->silence && !plan->incomplete;
	rec->target.vm = symbols_text(rec->symbols, plan->vm.name);
	rec->target.version =
		symbols_text(rec->symbols, plan->vm.version[0] ? plan->vm.version : NULL);
	rows_each(row, &pending->rows) {
		struct row_key key = row->key;

		key.pid = tracee->options->request.children ? tracee->proc->pid : 0;
		rows_add(&rec->rows, &key, row->value);
	}
	rows_free(&pending->rows);
	vec_each(capture, &pending->recent)
		capture->key.pid = tracee->options->request.children ? tracee->proc->pid : 0;
	if (tracee->options->log)
		recent_merge(rec, pending, tracee->options->log->most);
	recording_merge(rec, pending);
	recording_free(pending);
	recording_init(pending, rec->symbols, rec->command);
	window_collect(&tracee->window, rec);
	losses_collect(probes_shared(tracee->probes), &tracee->reported, &tracee->settings, rec);
	add_warnings(tracee, rec);
}
