#include "capture/reader.h"

#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "capture/losses.h"

#define SPARE_UNWIND_ROWS (512 << 10) /* for libraries that are loaded later */
#define FRAME_BYTES_PER_ROW 4	      /* of .eh_frame, at least */

int reader_init(struct reader *reader, struct instance *instance, const struct settings *settings,
		const struct capture_options *options, struct symbols *symbols, struct error *err)
{
	const struct request *request = instance->request;

	*reader = (struct reader){
		.instance = instance,
		.settings = settings,
		.batches = instance_batches(instance),
		.names = { .instance = instance, .symbols = symbols },
		.counts = { .names = &reader->names, .recent = &reader->recent },
		.calls = { .names = &reader->names, .settings = settings },
		.steps = { options->timeline, &reader->names, settings,
			   .started = clock_pair_now() },
		.recent.log = options->log,
	};
	if (request->command == COMMAND_CALLS)
		reader->names.last_number = settings->function_slots - 1;
	recording_init(&reader->pending, symbols, request->command);
	return names_open_symbolizer(&reader->names, err)
		       ?: waits_init(&reader->waits, &reader->names, err);
}

uint32_t reader_unwind_room(const struct reader *reader)
{
	uint64_t rows = reader->names.unwinding.rows.count + SPARE_UNWIND_ROWS;
	struct extent frames;

	if (!reader->settings->native)
		return 0;
	vec_each(module, &reader->instance->vm.target->modules)
		if (!module->mapped && binary_section(module->binary, ".eh_frame", &frames))
			rows += MIN(frames.size / FRAME_BYTES_PER_ROW, MAX_UNWIND_ROWS);
	return MAX(MIN(rows, MAX_UNWIND_ROWS), reader->names.unwinding.rows.count);
}

static void publish_unwinding(struct reader *reader)
{
	void *rows = (void *)probes_element(reader->probes, "unwind_rows", 0);
	void *regions = (void *)probes_element(reader->probes, "unwind_regions", 0);

	if (!rows || !regions)
		out_of_memory();
	unwind_table_move(&reader->names.unwinding, rows, reader->settings->unwind_rows, regions,
			  (uint32_t *)&probes_shared(reader->probes)->first_region);
}

void reader_take_record(struct reader *reader, const void *record, size_t size)
{
	switch (((const struct record_head *)record)->kind) {
	case RECORD_PIECE:
	case RECORD_CODE:
	case RECORD_FUNCTION:
		names_record(&reader->names, record, size);
		break;
	case RECORD_STACK:
		counts_record(&reader->counts, record, size);
		break;
	case RECORD_EVENTS:
		steps_record(&reader->steps, record, size);
		break;
	case RECORD_CAPTURE:
		recent_record(&reader->recent, record);
		break;
	case RECORD_NAMES:
		reader->batches->record(reader->instance, record, size);
		break;
	default:
		break;
	}
}

static void fill_slot(struct reader *reader)
{
	const struct module *module = reader->instance->vm.module;
	struct stat namespace = { 0 };

	fstatat(reader->instance->proc->directory, "ns/pid", &namespace, 0);
	reader->names.generation = reader->process->generation ?: reader->slot;
	*reader->process = (struct process_slot){
		.bias = module->bias,
		.bound = module->mapped,
		/* The kernel's own encoding of a device, not stat's. */
		.pid_namespace = { major(namespace.st_dev) << 20 | minor(namespace.st_dev),
				   namespace.st_ino },
	};
	reader_begin_generation(reader);
}

void reader_begin(struct reader *reader, struct probes *probes, unsigned slot)
{
	reader->probes = probes;
	reader->slot = slot;
	reader->process = probes_process(probes, slot);
	fill_slot(reader);
	lent_init(&reader->lent, probes, reader->instance);
	if (reader->settings->native)
		publish_unwinding(reader);
	if (reader->batches)
		reader->batches->begin(reader->instance, &reader->lent.loaded,
				       reader->names.symbols);
}

/* Only a new stack needs to know promptly what lies at its addresses. */
void reader_refresh(struct reader *reader, uint64_t now)
{
	uint64_t entries = probes_shared(reader->probes)->entries;

	if (!reader->names.symbolizer || (entries == reader->entries_at_refresh &&
					  now < reader->names.refreshed_at + NS_PER_SECOND))
		return;
	reader->entries_at_refresh = entries;
	names_refresh(&reader->names);
}

void reader_settle(struct reader *reader)
{
	names_refresh(&reader->names);
	if (reader->batches)
		reader->batches->settle(reader->instance, &reader->pending);
}

void reader_begin_generation(struct reader *reader)
{
	reader->process->generation = reader->names.generation += MAX_PROCESS_SLOTS;
}

void reader_drop_generation(struct reader *reader)
{
	counts_report(&reader->counts, &reader->pending, true);
	names_prune(&reader->names);
}

bool reader_flush(struct reader *reader, bool last)
{
	return !reader->batches || reader->batches->flush(reader->instance, &reader->pending, last);
}

void reader_read(struct reader *reader, uint64_t until)
{
	if (reader->pending.command == COMMAND_CALLS)
		calls_drain(&reader->calls, reader->probes, &reader->pending,
			    reader->batches ? clock_ns_per_tick(reader->steps.started) : 1, until);
	else
		counts_report(&reader->counts, &reader->pending, false);
}

void reader_collect(struct reader *reader, struct recording *rec, pid_t pid)
{
	struct recording *pending = &reader->pending;

	waits_meet_threads(&reader->waits, &pending->rows);
	rows_each(row, &pending->rows) {
		struct row_key key = row->key;

		key.pid = pid;
		key.thread = key.tid ? waits_thread_name(&reader->waits, key.tid) : NULL;
		rows_add(&rec->rows, &key, row->value);
	}
	rows_free(&pending->rows);
	roster_forget_ended(&reader->waits.roster);
	vec_each(capture, &pending->recent)
		capture->key.pid = pid;
	if (reader->recent.log)
		recent_merge(rec, pending, reader->recent.log->most);
	recording_merge(rec, pending);
	recording_free(pending);
	recording_init(pending, rec->symbols, rec->command);
	losses_collect(&reader->process->omissions, &reader->reported, reader->settings, rec);
}

void reader_free(struct reader *reader)
{
	lent_free(&reader->lent);
	waits_free(&reader->waits);
	calls_free(&reader->calls);
	steps_free(&reader->steps);
	recent_free(&reader->recent);
	counts_free(&reader->counts);
	names_free(&reader->names);
	recording_free(&reader->pending);
}
