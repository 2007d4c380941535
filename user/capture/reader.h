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
	const struct batches *batches; /* NULL unless the VM keeps events of its own */
	struct lent lent;
	struct names names;
	struct counts counts;
	struct calls calls;
	struct steps steps;
	struct recent recent;
	struct waits waits;
	struct recording pending; /* read, and not collected yet */
	struct shared reported;
	uint64_t rotated_at, entries_at_rotation;
	uint64_t entries_at_refresh;
};

/* Comes before the programs are loaded. Call reader_free() also on failure. */
int reader_init(struct reader *reader, struct instance *instance, const struct settings *settings,
		const struct capture_options *options, struct symbols *symbols, struct error *err);

/* What settings.unwind_rows is to be. */
uint32_t reader_unwind_room(const struct reader *reader);

/* The record_handler for those programs. */
void reader_take_record(void *reader, const void *record, size_t size);

/* They are loaded, and not attached yet. */
void reader_begin(struct reader *reader, struct probes *probes);

/* Keeps up with what lies at native addresses. */
void reader_refresh(struct reader *reader, uint64_t now);

/* Deleting an entry that a program is adding to would lose a count. So the loader starts a new
 * generation of keys, and reads and deletes the old one once no program can be using it. That keeps
 * memory flat however much code the target makes and frees. */
bool reader_should_rotate(const struct reader *reader, uint64_t now);
void reader_rotate(struct reader *reader, uint64_t now);

/* Takes in the VM's partial batches. False if it has ended with some that were never seen. */
bool reader_flush(struct reader *reader, bool last);

/* Reads the maps into `pending`. See calls_drain() for `until`. */
void reader_read(struct reader *reader, uint64_t until);

/* Moves what is pending, and BPF's count of losses, to `rec`. Rows get `pid`, which may be 0. */
void reader_collect(struct reader *reader, struct recording *rec, pid_t pid);

void reader_free(struct reader *reader);
