#include "capture/sdk.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/sdk_ops.h"
#include "capture/settings.h"
#include "probe/links.h"
#include "vm/sdk/sdk.h"

#define MAX_BLOCKS 65536 /* a lying target could link its blocks in a circle */
#define RUN_TRIES 1000
#define RUN_PAUSE_US 100
#define NAME_CHUNK 65536

struct sdk {
	struct names *names;
	struct probes *probes;
	const struct request *request;
	volatile struct sdk_shared *shared;
	struct clock_pair started;
	struct sdk_ops ops;
	link_list greeting;
	uint32_t names_seen, functions;
	VEC(char) partial; /* names that end in the middle of an entry */
	struct sdk_thread block;
};

static bool read_process(const struct sdk *sdk, struct sdk_process *process)
{
	struct plan *plan = sdk->names->plan;
	const struct sdk_plan *layout = plan->state;

	return plan->vm.module->mapped &&
	       !process_read(sdk->names->proc, plan->vm.module->bias + layout->process, process,
			     sizeof(*process));
}

static void parse_entries(struct sdk *sdk)
{
	struct symbols *symbols = sdk->names->symbols;
	struct sdk_entry entry;
	size_t at = 0;

	while (sdk->partial.count - at >= sizeof(entry)) {
		const char *texts = sdk->partial.items + at + sizeof(entry);
		size_t size;

		memcpy(&entry, sdk->partial.items + at, sizeof(entry));
		size = (sizeof(entry) + entry.name_size + entry.file_size + 3) & ~3UL;
		if (sdk->partial.count - at < size)
			break;
		at += size;
		if (sdk->functions == SHADOW_FUNCTION)
			continue;
		names_set_function(
			sdk->names, ++sdk->functions,
			symbols_frame(
				symbols,
				(struct frame){
					.name = symbols_bytes(symbols, texts, entry.name_size),
					.file = entry.file_size
							? symbols_bytes(symbols,
									texts + entry.name_size,
									entry.file_size)
							: NULL,
					.line = entry.line,
					.builtin = entry.builtin }));
	}
	sdk->partial.count -= at;
	memmove(sdk->partial.items, sdk->partial.items + at, sdk->partial.count);
}

/* The same bytes may come from BPF, from two threads at once, and from our own reading. */
static void add_names(struct sdk *sdk, uint32_t offset, const char *bytes, size_t size)
{
	size_t known = sdk->names_seen - offset;

	if (offset > sdk->names_seen || known >= size || offset + size > SDK_NAME_BYTES)
		return;
	sdk->partial.items = vec_reserve(sdk->partial.items, &sdk->partial.capacity,
					 sdk->partial.count + size, 1);
	memcpy(sdk->partial.items + sdk->partial.count, bytes + known, size - known);
	sdk->partial.count += size - known;
	sdk->names_seen += size - known;
	parse_entries(sdk);
}

void sdk_names_record(struct sdk *sdk, const void *record, size_t size)
{
	const struct piece_record *piece = record;

	add_names(sdk, piece->offset, (const char *)piece->bytes,
		  size - offsetof(struct piece_record, bytes));
}

void sdk_read_names(struct sdk *sdk)
{
	struct sdk_process process;
	char bytes[NAME_CHUNK];

	if (!read_process(sdk, &process) || process.names_size > SDK_NAME_BYTES)
		return;
	while (sdk->names_seen < process.names_size) {
		size_t left = process.names_size - sdk->names_seen;
		size_t size = left < sizeof(bytes) ? left : sizeof(bytes);

		if (process_read(sdk->names->proc, process.names + sdk->names_seen, bytes, size))
			break;
		add_names(sdk, sdk->names_seen, bytes, size);
	}
	if (sdk->shared->names_sent < sdk->names_seen)
		sdk->shared->names_sent = sdk->names_seen;
}

/* A program returns 1 while a hit is using what it needs. */
static void run_program(struct sdk *sdk, const char *program, uint64_t argument,
			struct recording *rec)
{
	int result;

	for (int i = 0; (result = probes_run(sdk->probes, program, argument)) > 0 && i < RUN_TRIES;
	     i++)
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
	    process_read(sdk->names->proc, address + offsetof(struct sdk_head, written), &after,
			 sizeof(after)) ||
	    (after - 1) / BATCH_EVENTS != (before - 1) / BATCH_EVENTS)
		return;
	run_program(sdk, "feed", (uintptr_t)&sdk->block, rec);
}

/* False if the blocks could not all be read, as when the VM has ended. `rec` is NULL at the start.
 */
static bool read_blocks(struct sdk *sdk, struct recording *rec)
{
	enum command command = sdk->request->command;
	struct sdk_process process;
	uint64_t address;
	uint32_t above = MAX_BLOCKS;

	if (!read_process(sdk, &process))
		return false;
	if (!rec)
		sdk->shared->instance = process.instance;
	/* New blocks go first in the list, so their indexes fall. */
	for (address = process.threads; address; address = sdk->block.head.next) {
		if (process_read(sdk->names->proc, address, &sdk->block, sizeof(sdk->block)) ||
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

struct sdk *sdk_open(struct names *names, struct probes *probes, const struct request *request)
{
	struct sdk *sdk = xcalloc(1, sizeof(*sdk));

	sdk->names = names;
	sdk->probes = probes;
	sdk->request = request;
	sdk->shared = (struct sdk_shared *)probes_element(probes, ".data.sdk", 0);
	sdk->started = clock_pair_now();
	sdk->ops = (struct sdk_ops){ .names = names, .request = request };
	read_blocks(sdk, NULL);
	sdk_ops_report(&sdk->ops, NULL);
	sdk_read_names(sdk);
	return sdk;
}

void sdk_close(struct sdk *sdk)
{
	if (!sdk)
		return;
	links_close(&sdk->greeting);
	sdk_ops_free(&sdk->ops);
	vec_free(&sdk->partial);
	free(sdk);
}

bool sdk_is_waiting(struct sdk *sdk)
{
	struct sdk_process process;

	/* With no instance its constructor has yet to run, and then our probes are in time anyway.
	 */
	return read_process(sdk, &process) && (process.waiting != SDK_FREE || !process.instance);
}

bool sdk_greet(struct sdk *sdk)
{
	const struct plan *plan = sdk->names->plan;
	const struct sdk_plan *layout = plan->state;
	struct sdk_process process;
	struct error ignored;

	if (!read_process(sdk, &process))
		return false;
	if (process.waiting != SDK_WAITING)
		links_close(&sdk->greeting);
	else if (!sdk->greeting.count)
		links_add_sites(&sdk->greeting, sdk->probes, plan->vm.module->binary,
				&layout->adopt, 1, sdk->names->proc->pid, &ignored);
	return process.waiting != SDK_FREE || !process.instance;
}

static void warn_of_lost_batches(const struct sdk *sdk, struct recording *rec)
{
	const char *cause = "the target was killed, or left without running its exit handlers";

	rec->exact = false;
	if (sdk->request->command != COMMAND_OPS)
		recording_warn(rec, "%s: up to one batch of each thread, %d events, may be missing",
			       cause, BATCH_EVENTS);
	else if (sdk->request->by_function || sdk->request->pairs)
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

bool sdk_square_up(struct sdk *sdk, struct recording *rec, bool last)
{
	enum command command = sdk->request->command;
	bool batched = command != COMMAND_EXITS && command != COMMAND_STACKS;
	bool whole = !batched || read_blocks(sdk, rec);

	if (command == COMMAND_OPS && !whole)
		sdk_ops_read_maps(&sdk->ops, sdk->probes);
	sdk_read_names(sdk);
	probes_consume(sdk->probes);
	sdk_ops_report(&sdk->ops, rec);
	whole |= sdk->shared->finished || sdk->request->eager;
	if (last && !whole)
		warn_of_lost_batches(sdk, rec);
	return whole;
}

void sdk_empty_caches(struct sdk *sdk, struct recording *rec)
{
	for (uint32_t slot = 0; probes_element(sdk->probes, "works", slot); slot++)
		run_program(sdk, "empty_cache", slot, rec);
}

double sdk_ns_per_tick(const struct sdk *sdk)
{
	return clock_ns_per_tick(sdk->started);
}
