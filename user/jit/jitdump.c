/* perf's jitdump format. Records have no checksum and no marker, so after damage the next one is
 * recognised by its fields: sizes that add up, and a time near that of the record before. */
#include <errno.h>
#include <sys/param.h>

#include "jit/formats.h"

#define MAGIC 0x4a695444
#define HEADER_BYTES 40
#define PREFIX_BYTES 16
#define LONGEST_FIXED 64
#define FLAG_TSC 1
#define SIGNED_PADDING 0xdeadbeef /* what V8 alone puts in the header's reserved field */
#define SMALLEST_LINE 17

#define MAX_PENDING (64 << 20)	 /* the largest record that is waited for */
#define MAX_PENDING_PADDING 4096 /* and the most that it may claim beyond its contents */
#define SHORT_STEP (1ULL << 34)	 /* 17 seconds, in nanoseconds */
#define LONG_STEP (1ULL << 52)	 /* 52 days */
#define MAX_FUTURE_TYPE 255

/* The part of each record that has a fixed layout. */
static const uint32_t fixed_bytes[] = {
	[JIT_LOAD] = 56,  [JIT_MOVE] = 64,	     [JIT_DEBUG_INFO] = 32,
	[JIT_CLOSE] = 16, [JIT_UNWINDING_INFO] = 40, [JIT_UNKNOWN] = 16,
};

struct prefix {
	enum jit_kind kind;
	uint32_t type, size;
	uint64_t time;
};

int jitdump_start(struct jit_reader *reader, struct error *err)
{
	const char *header = input_view(&reader->input, 0, sizeof(uint32_t));
	uint32_t version, size;

	if (!header)
		return 0;
	reader->swapped = *header == 'J';
	if (jitdump_u32(reader, header) != MAGIC)
		return -ENOEXEC;
	reader->offset = HEADER_BYTES;
	header = input_view(&reader->input, 0, HEADER_BYTES);
	if (!header)
		return 0;
	version = jitdump_u32(reader, header + 4);
	size = jitdump_u32(reader, header + 8);
	/* perf's header says 1 and its specification has said 2, for the same layout. */
	if (version != 1 && version != 2)
		return fail(err, -ENOTSUP,
			    "%s: jitdump version %u, at byte offset 4, is not supported",
			    reader->name, version);
	if (size < HEADER_BYTES || size > MAX_PENDING)
		return fail(err, -EBADMSG, "%s: the header's size at byte offset 8 cannot be %u",
			    reader->name, size);
	reader->offset = size;
	if (size > reader->input.size)
		return 0;
	reader->is_signed = jitdump_u32(reader, header + 16) == SIGNED_PADDING;
	reader->pid = jitdump_u32(reader, header + 20);
	reader->tsc = jitdump_u64(reader, header + 32) & FLAG_TSC;
	reader->format = JIT_DUMP;
	return 1;
}

static inline struct prefix decode_prefix(const struct jit_reader *reader, const char *bytes)
{
	uint32_t type = jitdump_u32(reader, bytes);

	return (struct prefix){ MIN(type, JIT_UNKNOWN), type, jitdump_u32(reader, bytes + 4),
				jitdump_u64(reader, bytes + 8) };
}

static bool is_within(uint64_t time, uint64_t other, uint64_t step)
{
	return MAX(time, other) - MIN(time, other) < step;
}

static bool is_sane(const struct prefix *prefix)
{
	return prefix->type <= MAX_FUTURE_TYPE && prefix->size >= fixed_bytes[prefix->kind] &&
	       prefix->size <= MAX_PENDING;
}

/* Whether what could be a record starts at `offset`, within `step` of `time`. */
static bool record_follows(const struct jit_reader *reader, uint64_t offset, uint64_t time,
			   uint64_t step)
{
	char bytes[PREFIX_BYTES];
	struct prefix next;

	if (!input_copy(&reader->input, offset, bytes, sizeof(bytes)))
		return false;
	next = decode_prefix(reader, bytes);
	return is_sane(&next) && is_within(next.time, time, step);
}

/* The bytes of a record that its own fields do not account for; negative if it has too few. A
 * LOAD's name counts as unaccounted. `bytes` holds the fixed part. */
static inline int64_t slack_of(const struct jit_reader *reader, const struct prefix *prefix,
			       const char *bytes)
{
	uint64_t variable = 0;

	if (prefix->kind == JIT_LOAD)
		variable = jitdump_u64(reader, bytes + 40);
	else if (prefix->kind == JIT_UNWINDING_INFO)
		variable = jitdump_u64(reader, bytes + 16);
	else if (prefix->kind == JIT_DEBUG_INFO)
		variable = MIN(jitdump_u64(reader, bytes + 24), UINT32_MAX) * SMALLEST_LINE;
	return (int64_t)prefix->size - fixed_bytes[prefix->kind] -
	       (int64_t)MIN(variable, UINT32_MAX);
}

static bool has_exact_size(enum jit_kind kind)
{
	return kind != JIT_DEBUG_INFO && kind != JIT_UNKNOWN;
}

/* Stricter than reading in order is, because code bytes must not pass for a record. */
static bool looks_like_record(const struct jit_reader *reader, uint64_t offset, const char *bytes,
			      size_t available)
{
	struct prefix prefix = decode_prefix(reader, bytes);
	uint64_t end = offset + prefix.size;
	bool load = prefix.kind == JIT_LOAD;
	int64_t slack;

	if (!is_sane(&prefix) || available < fixed_bytes[prefix.kind])
		return false;
	slack = slack_of(reader, &prefix, bytes);
	if (load ? slack < 1 || slack > JIT_MAX_NAME
		 : slack < 0 || (slack >= PREFIX_BYTES && has_exact_size(prefix.kind)))
		return false;
	/* A LOAD holds its address twice, which counts even if the record is not whole yet. */
	if (reader->timed && is_within(prefix.time, reader->last_time, SHORT_STEP))
		return (load && !memcmp(bytes + 24, bytes + 32, sizeof(uint64_t))) ||
		       reader->input.size - end < PREFIX_BYTES ||
		       record_follows(reader, end, prefix.time, LONG_STEP);
	if (prefix.kind == JIT_UNKNOWN || prefix.time < reader->last_time)
		return false;
	if (end == reader->input.size)
		return load || (!reader->timed && prefix.kind == JIT_CLOSE);
	return record_follows(reader, end, prefix.time, SHORT_STEP);
}

/* Moves `offset` to the first record that starts before `end`, or as far as it has looked. */
static bool search(struct jit_reader *reader, uint64_t *offset, uint64_t end)
{
	for (; *offset < end; ++*offset) {
		size_t available = input_available(&reader->input, *offset, LONGEST_FIXED);
		const char *bytes =
			input_view(&reader->input, *offset, MAX(available, PREFIX_BYTES));

		if (!bytes)
			return false;
		if (*offset != reader->damage_offset &&
		    looks_like_record(reader, *offset, bytes, available))
			return true;
	}
	return false;
}

static bool resume(struct jit_reader *reader)
{
	uint64_t from = reader->offset;

	reader->searching =
		!search(reader, &reader->offset, reader->damage_offset + JIT_MAX_SEARCH);
	/* A record that is only partly there cannot be recognised yet: look at the end again. */
	if (reader->searching && reader->offset < reader->damage_offset + JIT_MAX_SEARCH)
		reader->offset -= MIN(reader->offset - from, MAX_PENDING_PADDING);
	return !reader->searching;
}

static bool bad_size(struct jit_reader *reader, struct jit_record *record, uint64_t end)
{
	reader->searching = true;
	reader->damage_offset = reader->offset;
	/* The fault may be that of the record before, whose size was off by less than a prefix. */
	reader->offset += reader->in_step ? 1 - PREFIX_BYTES : 1;
	reader->in_step = false;
	return jit_damage(record, JIT_BAD_SIZE,
			  end > reader->input.size ? "its size points past the end of the file"
						   : "its size does not fit its contents");
}

/* Fills in the fields, and gives the record's slack with a LOAD's name accounted for. */
static inline int64_t decode_body(const struct jit_reader *reader, const struct prefix *prefix,
				  const char *bytes, size_t available, struct jit_record *record)
{
	int64_t slack = slack_of(reader, prefix, bytes);
	bool moved = prefix->kind == JIT_MOVE;

	/* Field by field: clearing the whole struct takes as long as decoding does. */
	record->kind = prefix->kind;
	record->type = prefix->type;
	record->time = prefix->time;
	record->address = prefix->kind == JIT_DEBUG_INFO ? jitdump_u64(reader, bytes + 16) : 0;
	record->size = record->text_offset = record->text_size = 0;
	if (prefix->kind != JIT_LOAD && !moved)
		return slack;
	record->pid = jitdump_u32(reader, bytes + 16);
	record->tid = jitdump_u32(reader, bytes + 20);
	record->old_address = moved ? jitdump_u64(reader, bytes + 32) : 0;
	record->address = jitdump_u64(reader, bytes + (moved ? 40 : 32));
	record->size = jitdump_u64(reader, bytes + (moved ? 48 : 40));
	record->index = jitdump_u64(reader, bytes + (moved ? 56 : 48));
	if (moved)
		return slack;
	record->text = bytes + fixed_bytes[JIT_LOAD];
	record->text_offset = record->offset + fixed_bytes[JIT_LOAD];
	record->text_size = strnlen(record->text, available - fixed_bytes[JIT_LOAD]);
	return slack - (int64_t)record->text_size - 1;
}

/* A LOAD's name is needed but its code is not, and most names are short. */
static inline const char *view_head(struct jit_reader *reader, const struct prefix *prefix,
				    size_t *size)
{
	const size_t fixed = fixed_bytes[prefix->kind],
		     usual = prefix->kind == JIT_LOAD ? 256 : fixed;
	const char *bytes;

	*size = input_available(&reader->input, reader->offset, MIN(prefix->size, usual));
	bytes = input_view(&reader->input, reader->offset, MAX(*size, fixed));
	if (!bytes || prefix->kind != JIT_LOAD || *size < usual ||
	    memchr(bytes + fixed, 0, usual - fixed))
		return bytes;
	*size = input_available(&reader->input, reader->offset,
				MIN(prefix->size, fixed + JIT_MAX_NAME));
	return input_view(&reader->input, reader->offset, *size);
}

/* Whether a record that is not whole cannot be one that is still being written. */
static bool is_hopeless(const struct jit_reader *reader, const struct prefix *prefix,
			const struct jit_record *record, int64_t slack)
{
	bool name_is_whole = record->text_offset + record->text_size < reader->input.size;

	if (prefix->size > MAX_PENDING || slack < 0)
		return true;
	if (!has_exact_size(prefix->kind))
		return false;
	return slack > MAX_PENDING_PADDING && (prefix->kind != JIT_LOAD || name_is_whole);
}

/* Whether other records start within what this one claims. */
static bool swallows_records(struct jit_reader *reader, uint64_t end)
{
	uint64_t offset = reader->offset + PREFIX_BYTES;

	return search(reader, &offset, MIN(end, offset + JIT_MAX_SEARCH));
}

/* A record that does not vouch for its own size must at least fit in by its time. */
static bool is_garbage(const struct jit_reader *reader, const struct prefix *prefix)
{
	if (!reader->timed)
		return prefix->kind == JIT_UNKNOWN && prefix->time >= LONG_STEP && !is_sane(prefix);
	if (is_within(prefix->time, reader->last_time, SHORT_STEP))
		return false;
	return !is_sane(prefix) || prefix->time - reader->last_time >= LONG_STEP;
}

bool jitdump_next(struct jit_reader *reader, struct jit_record *record)
{
	struct prefix prefix;
	const char *bytes;
	size_t available;
	int64_t slack;
	uint64_t end;

	if ((reader->searching && !resume(reader)) ||
	    !(bytes = input_view(&reader->input, reader->offset, PREFIX_BYTES)))
		return false;
	prefix = decode_prefix(reader, bytes);
	end = reader->offset + prefix.size;
	record->offset = reader->offset;
	if (prefix.size < fixed_bytes[prefix.kind])
		return bad_size(reader, record, end);
	bytes = view_head(reader, &prefix, &available);
	if (!bytes)
		return prefix.size > MAX_PENDING && bad_size(reader, record, end);
	slack = decode_body(reader, &prefix, bytes, available, record);
	if (end > reader->input.size && is_hopeless(reader, &prefix, record, slack))
		return bad_size(reader, record, end);
	/* Less than a prefix to spare: the record vouches for its own size. */
	if ((slack < 0 || slack >= PREFIX_BYTES || prefix.kind == JIT_UNKNOWN) &&
	    !record_follows(reader, end, prefix.time, SHORT_STEP)) {
		if (((slack < 0 || is_garbage(reader, &prefix)) && end != reader->input.size) ||
		    swallows_records(reader, end) ||
		    !(bytes = view_head(reader, &prefix, &available)))
			return bad_size(reader, record, end);
		decode_body(reader, &prefix, bytes, available, record); /* the window has moved */
	}
	if (end > reader->input.size)
		return false;
	reader->offset = end;
	reader->in_step = true;
	if (slack < 0)
		return jit_damage(record, JIT_GARBLED, "its contents do not fit its size");
	/* A garbled time must not hide the records that follow from a search. */
	if ((reader->timed && is_within(prefix.time, reader->last_time, SHORT_STEP)) ||
	    prefix.time < LONG_STEP || record_follows(reader, end, prefix.time, SHORT_STEP)) {
		reader->timed = true;
		reader->last_time = prefix.time;
	}
	return true;
}
