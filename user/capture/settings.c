#include "capture/settings.h"

#include <sys/sysinfo.h>

#define RING_BYTES (2 << 20)
#define SLOW_RING_BYTES (2 * MAX_PART_BYTES) /* the longest line table must fit */
#define SLOW_SAMPLES 1000		     /* a second, on all CPUs together */
#define TRACE_RING_BYTES (16 << 20)	     /* a million events, or some tens of milliseconds */
#define SPARE_WORK_SLOTS 8
#define PREEMPTED_HITS 64 /* besides one for each thread that the target has at first */
#define MAX_PREEMPTED_HITS 256
#define SPARE_LOCALS 4096
#define LOCALS_PER_CPU 128 /* the free entries of an LRU map that each CPU may hoard */

/* A hit that is preempted keeps its scratch memory, so each thread may need some. */
static unsigned preempted_hits(const struct capture_options *options, unsigned threads)
{
	unsigned hits = options->max_threads ?: PREEMPTED_HITS + threads;

	return hits < MAX_PREEMPTED_HITS ? hits : MAX_PREEMPTED_HITS;
}

struct settings settings_choose(const struct capture_options *options,
				const struct request *request, const struct plan *plan,
				const struct process *proc, const struct kernel *kernel)
{
	bool frames = follows_frames(request->command), batched = plan->batched;
	bool counts = frames ? request->paths : !(batched && request->command == COMMAND_OPS);
	bool preempted = kernel->preempts && plan->sites.count;
	/* Unwinding has one table for each process. */
	bool many = traces_many(options) && plan->sampler && !plan->sites.count && !request->native;
	/* A budget or a sampling rate limits how fast new entries can come. */
	bool limited = !frames && (options->overhead > 0 || plan->sampler);
	bool slow = plan->sampler && !many && !request->native &&
		    request->depth <= DEFAULT_STACK_DEPTH && !options->log &&
		    request->rate * get_nprocs() <= SLOW_SAMPLES;
	unsigned entries = DEFAULT_MAP_ENTRIES / (many ? 2 : slow ? 16 : limited ? 4 : 1);
	unsigned threads = many ? SPARE_LOCALS : process_status_number(proc, "Threads");

	return (struct settings){
		.depth = request->depth,
		.work_slots = get_nprocs_conf() + SPARE_WORK_SLOTS +
			      (preempted ? preempted_hits(options, threads) : 0),
		.locals = SPARE_LOCALS + LOCALS_PER_CPU * get_nprocs_conf() + 2 * threads,
		.thread_slots = frames || batched
					? options->max_threads ?: DEFAULT_THREADS + 2 * threads
					: 1,
		.function_slots = frames ? (options->max_functions ?: DEFAULT_FUNCTIONS) + 1 : 1,
		.process_slots = many ? MAX_PROCESS_SLOTS : 1,
		.map_entries = counts ? options->map_entries ?: entries : 8,
		.ring_bytes = request->command == COMMAND_TRACE ? TRACE_RING_BYTES
			      : slow				? SLOW_RING_BYTES
								: RING_BYTES,
		.governed = options->overhead > 0 || plan->sampler || batched,
		.live_tail_call = kernel->needs_live_tail_call,
		.by_function = request->by_function,
		.by_place = request->grain != GRAIN_NONE,
		.pairs = request->pairs,
		.paths = request->paths,
		.native = request->native && plan->sampler,
		.jit_frame = plan->interpreter.jit_frame,
		.threads = request->threads,
		.empty_stacks = request->keeps_empty_stacks,
		.trace = request->command == COMMAND_TRACE,
		.recent = options->log != NULL,
	};
}
