/* The loader's side of the SDK's batches. BPF sees a thread's block only when it fills, so the
 * loader reads all blocks at the start and the end, and runs partial buffers through the same BPF
 * code. That makes idle threads exact too. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "vm/sdk/ops.h"

#define MAX_BLOCKS 65536 /* a lying target could link its blocks in a circle */
#define RUN_TRIES 1000
#define RUN_PAUSE_US 100
#define NAME_CHUNK 65536

struct sdk {
	const struct instance *instance;
	struct loaded *loaded;
	volatile struct sdk_shared *shared;
	struct sdk_functions functions;
	struct sdk_ops ops;
	struct sdk_thread block;
};

static bool read_process(const struct sdk *sdk, struct sdk_process *process)
{
	return instance_read(sdk->instance, sdk_build_of(&sdk->instance->vm)->process, process,
			     sizeof(*process));
}

static void take_record(struct instance *instance, const void *record, size_t size)
{
	const struct piece_record *piece = record;
	struct sdk *sdk = instance->state;

	sdk_functions_add(&sdk->functions, piece->offset, (const char *)piece->bytes,
			  size - offsetof(struct piece_record, bytes));
}

static const struct frame *function(struct instance *instance, uint32_t number)
{
	return sdk_function(&((struct sdk *)instance->state)->functions, number);
}

static size_t function_count(const struct instance *instance)
{
	return ((const struct sdk *)instance->state)->functions.frames.count;
}

static void read_names(struct sdk *sdk)
{
	struct sdk_process process;
	char bytes[NAME_CHUNK];

	if (!read_process(sdk, &process) || process.names_size > SDK_NAME_BYTES)
		return;
	while (sdk->functions.bytes_seen < process.names_size) {
		size_t left = process.names_size - sdk->functions.bytes_seen;
		size_t size = left < sizeof(bytes) ? left : sizeof(bytes);

		if (process_read(sdk->instance->proc, process.names + sdk->functions.bytes_seen,
				 bytes, size))
			break;
		sdk_functions_add(&sdk->functions, sdk->functions.bytes_seen, bytes, size);
	}
	if (sdk->shared->names_sent < sdk->functions.bytes_seen)
		sdk->shared->names_sent = sdk->functions.bytes_seen;
}

/* A program returns 1 while a hit is using what it needs. */
static void run_program(struct sdk *sdk, const char *program, uint64_t argument,
			struct recording *rec)
{
	int result;

	for (int i = 0;
	     (result = sdk->loaded->run(sdk->loaded, program, argument)) > 0 && i < RUN_TRIES; i++)
		usleep(RUN_PAUSE_US);
	if (!result)
		return;
	rec->exact = false;
	recording_warn(rec, "the last events of a thread may be missing: %s",
		       strerror(result < 0 ? -result : EBUSY));
}

/* The block's thread may be running. If it has wrapped its buffer meanwhile, its own probe has
 * taken those events, and the copy is torn. */
static void feed_block(struct sdk *sdk, uint64_t address, struct recording *rec)
{
	uint64_t before = sdk->block.head.written, after;

	if (!before ||
	    process_read(sdk->instance->proc, address + offsetof(struct sdk_head, written), &after,
			 sizeof(after)) ||
	    (after - 1) / BATCH_EVENTS != (before - 1) / BATCH_EVENTS)
		return;
	run_program(sdk, "feed", (uintptr_t)&sdk->block, rec);
}

/* False if the blocks could not all be read, as when the VM has ended. `rec` is NULL at the start.
 */
static bool read_blocks(struct sdk *sdk, struct recording *rec)
{
	enum command command = sdk->instance->request->command;
	struct sdk_process process;
	uint64_t address;
	uint32_t above = MAX_BLOCKS;

	if (!read_process(sdk, &process))
		return false;
	if (!rec)
		sdk->shared->instance = process.instance;
	/* New blocks go first in the list, so their indexes fall. */
	for (address = process.threads; address; address = sdk->block.head.next) {
		if (process_read(sdk->instance->proc, address, &sdk->block, sizeof(sdk->block)) ||
		    sdk->block.head.index >= above)
			return false;
		above = sdk->block.head.index;
		if (command == COMMAND_OPS && !sdk_ops_read_block(&sdk->ops, &sdk->block))
			return false;
		if (rec && follows_frames(command))
			feed_block(sdk, address, rec);
	}
	return true;
}

/* With no instance its constructor has yet to run, and then the probes are in time anyway. */
static bool awaits_probes(const struct sdk_process *process)
{
	return process->waiting != SDK_FREE || !process->instance;
}

static void begin(struct instance *instance, struct loaded *loaded, struct symbols *symbols)
{
	struct sdk *sdk = instance->state = xcalloc(1, sizeof(*sdk));
	struct sdk_process process;

	sdk->instance = instance;
	sdk->loaded = loaded;
	sdk->shared = (struct sdk_shared *)loaded->element(loaded, ".data.sdk", 0);
	sdk->functions.symbols = symbols;
	sdk->ops = (struct sdk_ops){ .instance = instance, .functions = &sdk->functions };
	read_blocks(sdk, NULL);
	sdk_ops_report(&sdk->ops, NULL);
	read_names(sdk);
	instance->status.waiting = read_process(sdk, &process) && awaits_probes(&process);
}

void sdk_detach(struct instance *instance)
{
	struct sdk *sdk = instance->state;

	sdk_ops_free(&sdk->ops);
	sdk_functions_free(&sdk->functions);
}

/* A forked child of a followed VM waits until the semaphore of its `adopt` probe rises. */
void sdk_poll(struct instance *instance)
{
	struct sdk *sdk = instance->state;
	struct sdk_process process;

	instance->status.waiting = false;
	if (!read_process(sdk, &process))
		return;
	sdk->loaded->hold(sdk->loaded, process.waiting == SDK_WAITING
					       ? sdk_build_of(&instance->vm)->adopt.items
					       : NULL);
	instance->status.waiting = awaits_probes(&process);
}

static void warn_of_lost_batches(const struct request *request, struct recording *rec)
{
	const char *cause = "the target was killed, or left without running its exit handlers";

	rec->exact = false;
	if (request->command != COMMAND_OPS)
		recording_warn(rec, "%s: up to one batch of each thread, %d events, may be missing",
			       cause, BATCH_EVENTS);
	else if (request->by_function || request->pairs)
		recording_warn(rec,
			       "%s: up to one batch of each thread, %d opcodes and 16 for each of "
			       "its rows, may be missing",
			       cause, SDK_OP_BATCH);
	else
		recording_warn(rec,
			       "%s: up to one batch of each thread, fewer than %d of each opcode, "
			       "may be missing",
			       cause, SDK_OP_BATCH);
}

static bool flush(struct instance *instance, struct recording *rec, bool last)
{
	struct sdk *sdk = instance->state;
	enum command command = instance->request->command;
	bool batched = command != COMMAND_EXITS && command != COMMAND_STACKS;
	bool whole = !batched || read_blocks(sdk, rec);

	if (command == COMMAND_OPS && !whole)
		sdk_ops_read_maps(&sdk->ops, sdk->loaded);
	read_names(sdk);
	sdk->loaded->consume(sdk->loaded);
	sdk_ops_report(&sdk->ops, rec);
	whole |= sdk->shared->finished || instance->request->eager;
	if (last && !whole)
		warn_of_lost_batches(instance->request, rec);
	return whole;
}

/* Calls add up in a cache of each scratch slot. */
static void settle(struct instance *instance, struct recording *rec)
{
	struct sdk *sdk = instance->state;
	struct sdk_process process;

	read_names(sdk);
	if (instance->request->command != COMMAND_CALLS)
		return;
	if (read_process(sdk, &process) && process.names_size > SDK_NAME_BYTES) {
		rec->exact = false;
		recording_warn(rec,
			       "the VM's table of names is damaged, so functions may be missing");
	}
	for (uint32_t slot = 0; sdk->loaded->element(sdk->loaded, "works", slot); slot++)
		run_program(sdk, "empty_cache", slot, rec);
}

const struct batches sdk_batches = { begin, take_record, function, function_count, flush, settle };
