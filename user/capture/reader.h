/* Turns what one tracee's programs produce, in the ring and in the maps, into a recording. It hands
 * each record to the part that the command needs: counts, calls or steps. */
#pragma once

#include "capture/calls.h"
#include "capture/counts.h"
#include "capture/loaded.h"
#include "capture/recent.h"
#include "capture/steps.h"
#include "capture/waits.h"

struct reader {
	struct instance *instance;
	const struct settings *settings;
	struct probes *probes;
	unsigned slot;
	volatile struct process_slot *process;
	const struct batches *batches; /* NULL unless the VM keeps events of its own */
	struct lent lent;
	struct names names;
	struct counts counts;
	struct calls calls;
	struct steps steps;
	struct recent recent;
	struct waits waits;
	struct recording pending; /* read, and not collected yet */
	struct omissions reported;
	uint64_t entries_at_refresh;
};

/* Comes before the programs are loaded. Call reader_free() also on failure. */
int reader_init(struct reader *reader, struct instance *instance, const struct settings *settings,
		const struct capture_options *options, struct symbols *symbols, struct error *err);

/* What settings.unwind_rows is to be. */
uint32_t reader_unwind_room(const struct reader *reader);

void reader_take_record(struct reader *reader, const void *record, size_t size);

/* The programs are loaded, and not attached to this process yet. */
void reader_begin(struct reader *reader, struct probes *probes, unsigned slot);

/* Keeps up with what lies at native addresses. */
void reader_refresh(struct reader *reader, uint64_t now);

/* The first and the last step of leaving a generation behind. */
void reader_begin_generation(struct reader *reader);
void reader_drop_generation(struct reader *reader);

/* Takes in the VM's partial batches. False if it has ended with some that were never seen. */
bool reader_flush(struct reader *reader, bool last);

/* Comes before the map of counts is read. */
void reader_settle(struct reader *reader);

/* Comes after that, and adds what is new to `pending`. See calls_drain() for `until`. */
void reader_read(struct reader *reader, uint64_t until);

/* Moves what is pending, and BPF's count of losses, to `rec`. Rows get `pid`, which may be 0. */
void reader_collect(struct reader *reader, struct recording *rec, pid_t pid);

void reader_free(struct reader *reader);
