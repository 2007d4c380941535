#include "output/trace_writer.h"

#include <pthread.h>
#include <signal.h>

#define CHUNK_BYTES (128 << 10)
#define MAX_CHUNKS (TRACE_QUEUE_BYTES / CHUNK_BYTES)
#define AHEAD_BYTES 1024
#define STACK_BYTES (512 << 10)
#define MAX_GAPS 4096 /* threads with a gap to come; the rest share one, of thread 0 */

/* Steps, each followed by its values. */
struct chunk {
	size_t size;
	_Alignas(struct step) char bytes[CHUNK_BYTES];
};

/* What a thread has lost since the queue filled. */
struct dropped {
	uint64_t thread;
	struct step first;
	unsigned causes; /* a bit for each */
	uint64_t lost[GAP_CAUSES];
	UT_hash_handle hh;
};

struct trace_writer {
	struct step_sink sink;
	struct chunk *filling;
	struct dropped *dropped, *latest_dropped;
	uint64_t lost;
	bool patient, has_steps;

	pthread_t thread;
	pthread_mutex_t lock; /* for this group */
	pthread_cond_t changed;
	struct chunk *queue[MAX_CHUNKS];
	size_t added, written;
	VEC(struct chunk *) spare;
	bool closing, failed;

	FILE *out;
	const struct trace_format *format;
	struct trace_page page;
};

static size_t size_of(const struct step *step)
{
	return (sizeof(*step) + step->value_count * sizeof(struct step_value) + 7) & ~7UL;
}

static bool write_page(struct trace_writer *writer)
{
	size_t size = writer->page.json.text.count;

	writer->page.json.text.count = 0;
	return !size || fwrite(writer->page.json.text.items, 1, size, writer->out) == size;
}

static bool write_chunk(struct trace_writer *writer, const struct chunk *chunk)
{
	for (size_t at = 0; at < chunk->size;) {
		const struct step *step = (const struct step *)(chunk->bytes + at);

		__builtin_prefetch((const char *)step + AHEAD_BYTES);
		writer->format->step(&writer->page, step, (const struct step_value *)(step + 1));
		writer->page.events += step->kind != STEP_GAP;
		at += size_of(step);
	}
	return write_page(writer);
}

static void *write_chunks(void *context)
{
	struct trace_writer *writer = context;

	pthread_mutex_lock(&writer->lock);
	while (!writer->closing || writer->written < writer->added) {
		struct chunk *chunk = writer->queue[writer->written % MAX_CHUNKS];
		bool failed = writer->failed;

		if (writer->written == writer->added) {
			pthread_cond_wait(&writer->changed, &writer->lock);
			continue;
		}
		pthread_mutex_unlock(&writer->lock);
		failed = failed || !write_chunk(writer, chunk);
		pthread_mutex_lock(&writer->lock);
		writer->failed = failed;
		__atomic_store_n(&writer->written, writer->written + 1, __ATOMIC_RELAXED);
		vec_push(&writer->spare, chunk);
		pthread_cond_broadcast(&writer->changed);
	}
	pthread_mutex_unlock(&writer->lock);
	return NULL;
}

static bool is_full(struct trace_writer *writer)
{
	return writer->added - __atomic_load_n(&writer->written, __ATOMIC_RELAXED) == MAX_CHUNKS;
}

/* Queues the chunk that is being filled, and starts another. False if the queue is full. */
static bool pass_on(struct trace_writer *writer)
{
	if (!writer->patient && is_full(writer))
		return false;
	pthread_mutex_lock(&writer->lock);
	while (is_full(writer))
		pthread_cond_wait(&writer->changed, &writer->lock);
	writer->queue[writer->added++ % MAX_CHUNKS] = writer->filling;
	writer->filling = writer->spare.count ? writer->spare.items[--writer->spare.count] : NULL;
	pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
	if (!writer->filling)
		writer->filling = xrealloc(NULL, 1, sizeof(struct chunk));
	writer->filling->size = 0;
	return true;
}

static bool append(struct trace_writer *writer, const struct step *step,
		   const struct step_value *values)
{
	struct step *copy;

	if (writer->filling->size + size_of(step) > CHUNK_BYTES && !pass_on(writer))
		return false;
	copy = (struct step *)(writer->filling->bytes + writer->filling->size);
	__builtin_prefetch((char *)copy + AHEAD_BYTES, 1); /* the other thread had it last */
	*copy = *step;
	if (values && step->value_count)
		memcpy(copy + 1, values, step->value_count * sizeof(*values));
	writer->filling->size += size_of(step);
	return true;
}

static struct dropped *find_dropped(struct trace_writer *writer, struct step at)
{
	uint64_t thread = step_thread(&at);
	struct dropped *dropped;

	HASH_FIND(hh, writer->dropped, &thread, sizeof(thread), dropped);
	if (!dropped && HASH_COUNT(writer->dropped) >= MAX_GAPS) {
		thread = at.pid = at.tid = 0;
		HASH_FIND(hh, writer->dropped, &thread, sizeof(thread), dropped);
	}
	if (!dropped) {
		dropped = xcalloc(1, sizeof(*dropped));
		dropped->thread = thread;
		dropped->first = at;
		HASH_ADD(hh, writer->dropped, thread, sizeof(thread), dropped);
	}
	return dropped;
}

static void drop(struct trace_writer *writer, const struct step *step)
{
	bool gap = step->kind == STEP_GAP;
	enum gap_cause cause = gap ? step->cause : GAP_SLOW_READER;

	if (!writer->latest_dropped || writer->latest_dropped->thread != step_thread(step))
		writer->latest_dropped = find_dropped(writer, *step);
	writer->latest_dropped->causes |= 1U << cause;
	writer->latest_dropped->lost[cause] += gap ? step->lost : 1;
	writer->lost += !gap;
}

/* False if some are still to come. */
static bool append_gaps(struct trace_writer *writer)
{
	if (!writer->patient && is_full(writer))
		return false;
	for (struct dropped *dropped = writer->dropped; dropped; dropped = dropped->hh.next)
		while (dropped->causes) {
			int cause = __builtin_ctz(dropped->causes);
			struct step gap = step_gap(&dropped->first, cause, dropped->lost[cause]);

			if (!append(writer, &gap, NULL))
				return false;
			dropped->causes &= ~(1U << cause);
			dropped->lost[cause] = 0;
		}
	hash_free(writer->dropped, free);
	writer->latest_dropped = NULL;
	return true;
}

static void put(struct step_sink *sink, const struct step *step, const struct step_value *values)
{
	struct trace_writer *writer = (struct trace_writer *)sink;

	writer->has_steps |= step->kind != STEP_GAP;
	if ((writer->dropped && !append_gaps(writer)) || !append(writer, step, values))
		drop(writer, step);
}

static void free_writer(struct trace_writer *writer)
{
	vec_each(chunk, &writer->spare)
		free(*chunk);
	vec_free(&writer->spare);
	free(writer->filling);
	page_free(&writer->page);
	free(writer);
}

struct trace_writer *trace_writer_open(FILE *out, const struct trace_format *format,
				       struct error *err)
{
	struct trace_writer *writer = xcalloc(1, sizeof(*writer));
	sigset_t all, before;
	pthread_attr_t small;
	int code;

	writer->sink.put = put;
	writer->filling = xcalloc(1, sizeof(struct chunk));
	writer->out = out;
	writer->format = format;
	/* Each write then holds whole lines, also where a launched command shares the stream. */
	setvbuf(out, NULL, _IONBF, 0);
	if (format->begin)
		format->begin(&writer->page);
	pthread_mutex_init(&writer->lock, NULL);
	pthread_cond_init(&writer->changed, NULL);
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_BYTES);
	code = pthread_create(&writer->thread, &small, write_chunks, writer);
	pthread_attr_destroy(&small);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!code)
		return writer;
	error_set_system(err, code, "cannot start a thread to write the trace");
	error_hint(err, "raise vmscope's limit on memory or on threads: ulimit -v, or ulimit -u");
	free_writer(writer);
	return NULL;
}

struct step_sink *trace_writer_sink(struct trace_writer *writer)
{
	return &writer->sink;
}

bool trace_writer_flush(struct trace_writer *writer)
{
	bool failed, idle;

	pthread_mutex_lock(&writer->lock);
	failed = writer->failed;
	idle = writer->written == writer->added;
	pthread_mutex_unlock(&writer->lock);
	/* Behind a stalled reader, small chunks would use up the queue. */
	if (idle || writer->patient) {
		append_gaps(writer);
		if (writer->filling->size)
			pass_on(writer);
	}
	return !failed;
}

bool trace_writer_has_steps(const struct trace_writer *writer)
{
	return writer->has_steps;
}

void trace_writer_be_patient(struct trace_writer *writer)
{
	writer->patient = true;
}

uint64_t trace_writer_close(struct trace_writer *writer, struct recording *rec)
{
	uint64_t events;

	trace_writer_be_patient(writer);
	trace_writer_flush(writer);
	pthread_mutex_lock(&writer->lock);
	writer->closing = true;
	pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
	pthread_join(writer->thread, NULL);
	if (rec) {
		recording_lose(rec, gap_words[GAP_SLOW_READER].name, writer->lost);
		if (writer->format->end)
			writer->format->end(&writer->page, rec);
		write_page(writer);
	}
	events = writer->page.events;
	free_writer(writer);
	return events;
}
