#include "capture/counts.h"

#include <string.h>

#include "capture/recent.h"
#include "capture/weave.h"

/* A target that makes up new names without end must not exhaust the machine. */
#define MAX_SYMBOL_BYTES (1UL << 30)

_Static_assert(TIER_COMPILED - TIER_INTERPRETED == IN_COMPILED &&
		       TIER_BUILTIN - TIER_INTERPRETED == IN_BUILTIN,
	       "BPF's tiers are in the order of a row's");

/* The same raw stack may mean other code in a later generation, as a JIT reuses its addresses. */
struct stack_key {
	uint64_t hash, generation;
};

struct stack_entry {
	struct stack_key key;
	uint64_t time_ns;
	uint32_t depth;
	enum stack_end end;	  /* as BPF has counted it */
	struct raw_frame *frames; /* until every one has a name */
	struct walked walked;
	UT_hash_handle hh;
};

struct count_entry {
	struct count_key key;
	uint64_t seen, reported;
	UT_hash_handle hh;
};

static struct stack_entry *find_stack(struct counts *counts, uint64_t hash, uint32_t generation)
{
	struct stack_key key = { hash, generation };
	struct stack_entry *entry;

	HASH_FIND(hh, counts->stacks, &key, sizeof(key), entry);
	return entry;
}

void counts_record(struct counts *counts, const struct stack_record *record, size_t size)
{
	struct stack_entry *entry = find_stack(counts, record->hash, record->generation);

	if (!entry) {
		size -= offsetof(struct stack_record, frames);
		entry = xcalloc(1, sizeof(*entry));
		entry->key = (struct stack_key){ record->hash, record->generation };
		entry->depth = size / sizeof(struct raw_frame);
		entry->end = record->end;
		entry->frames = xmemdup(record->frames, size);
		HASH_ADD(hh, counts->stacks, key, sizeof(entry->key), entry);
	}
	entry->time_ns = record->time_ns;
}

/* Left until the counts are read, because a VM writes its jitdump some time after the code runs.
 * For the same reason a stack with an unknown frame is tried again at the next reading. */
static void resolve_stack(struct names *names, struct stack_entry *entry)
{
	entry->walked =
		weave(names,
		      (struct raw_stack){ entry->frames, entry->depth, entry->end, entry->time_ns },
		      NULL);
	if (entry->walked.has_unknown)
		return;
	free(entry->frames);
	entry->frames = NULL;
}

static void name_place(struct names *names, const struct count_key *key, struct row_key *row)
{
	enum grain grain = names->instance->request->grain;

	if (key->where && grain)
		row->function = names_frame(names, (struct raw_frame){ key->where, key->place }, 0);
	else if (key->where)
		row->function = names_code(names, key->where);
	if (grain == GRAIN_INSTRUCTION && key->place >> 32 != NO_INSTRUCTION)
		row->instruction = (key->place >> 32) + 1;
}

bool counts_resolve(struct counts *counts, const struct count_key *key, const struct recording *rec,
		    struct row_key *row)
{
	struct names *names = counts->names;
	struct stack_entry *stack;

	*row = (struct row_key){ .op = names_op(names, key->op) };
	if (rec->command == COMMAND_OPS) {
		row->tier = names_tier(names, key->op);
		row->next = names_op(names, key->detail);
		name_place(names, key, row);
		return true;
	}
	row->tid = (int32_t)key->tid;
	row->activity = names->instance->request->wall ? ACTIVITY_RUNNING : ACTIVITY_UNKNOWN;
	if (rec->command == COMMAND_EXITS)
		row->reason = names_reason(names, key->detail);
	row->operands = names_operands(names, key->operands);
	if (!key->where)
		return true;
	stack = find_stack(counts, key->where, key->generation);
	if (!stack)
		return false;
	if (stack->frames)
		resolve_stack(names, stack);
	row->stack = stack->walked.stack;
	row->truncated = stack->walked.end != STACK_WHOLE;
	row->native = names_native(names, key->place, stack->time_ns);
	return true;
}

void counts_take(struct counts *counts, const struct count_key *key, const uint64_t *count)
{
	struct count_entry *entry;

	HASH_FIND(hh, counts->entries, key, sizeof(entry->key), entry);
	if (!entry) {
		entry = xcalloc(1, sizeof(*entry));
		entry->key = *key;
		HASH_ADD(hh, counts->entries, key, sizeof(entry->key), entry);
	}
	entry->seen = *count;
}

static void add_row(struct counts *counts, const struct count_key *key, const struct row_key *row,
		    uint64_t count, struct recording *rec)
{
	const struct stack_entry *stack = rec->command == COMMAND_STACKS
						  ? find_stack(counts, key->where, key->generation)
						  : NULL;
	struct row_value value = { .count = count };

	if (stack && stack->walked.end != stack->end)
		recording_cut(rec, stack->walked.end == STACK_CUT ? "depth" : "walk_failed", count);
	if (stack && key->detail - TIER_INTERPRETED < TIERS)
		value.tiers[key->detail - TIER_INTERPRETED] = count;
	rows_add(&rec->rows, row, value);
}

static void report_entry(struct counts *counts, struct count_entry *entry, struct recording *rec,
			 bool last_chance)
{
	uint64_t fresh = entry->seen - entry->reported, unresolved = counts->names->unresolved;
	struct row_key row;

	if (symbols_memory(rec->symbols) > MAX_SYMBOL_BYTES)
		recording_lose(rec, "memory_limit", fresh);
	else if (counts_resolve(counts, &entry->key, rec, &row))
		add_row(counts, &entry->key, &row, fresh, rec);
	else if (last_chance)
		recording_lose(rec, "ring_full", fresh);
	else
		return;
	if (counts->names->unresolved != unresolved)
		recording_cut(rec, "unresolved_name", fresh);
	entry->reported = entry->seen;
}

static void free_stack(struct stack_entry *entry)
{
	free(entry->frames);
	free(entry);
}

void counts_report(struct counts *counts, struct recording *rec, bool prune)
{
	uint32_t generation = counts->names->generation;

	for (struct count_entry *entry = counts->entries; entry; entry = entry->hh.next)
		if (entry->seen != entry->reported)
			report_entry(counts, entry, rec,
				     prune && entry->key.generation != generation);
	recent_drain(counts->recent, counts, rec);
	if (!prune)
		return;
	hash_filter(counts->entries, key, entry, entry->key.generation == generation, free);
	hash_filter(counts->stacks, key, stack, stack->key.generation == generation, free_stack);
}

void counts_free(struct counts *counts)
{
	hash_free(counts->entries, free);
	hash_free(counts->stacks, free_stack);
}
