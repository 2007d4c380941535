/* A stackprof dump, laid out like the one that Ruby's JITs write for their side exits. */
#include <string.h>

#include "base/text.h"
#include "output/formats/marshal.h"
#include "output/profile.h"
#include "output/format.h"

/* The events that passed through a function, one of its lines, or its calls to another. */
struct tally {
	struct tally_key {
		uint32_t function;
		enum tally_kind {
			TALLY_FUNCTION,
			TALLY_EDGE,
			TALLY_LINE
		} kind;
		uint32_t other; /* the callee's id, or the line */
	} key;
	uint64_t total, self;
	size_t last; /* the last row in `total`: a stack counts once, however it recurs */
	UT_hash_handle hh;
};

struct dump {
	const struct recording *rec;
	struct profile profile;
	struct tally *tallies;
	size_t row_number, raw_length;
};

static uint32_t frame_id(const struct dump *dump, size_t at)
{
	return dump->profile.function_of.items[dump->profile.path.items[at]] + 1;
}

static uint32_t frame_line(const struct dump *dump, size_t at)
{
	return profile_location(&dump->profile, dump->profile.path.items[at])->line;
}

static void count(struct dump *dump, const struct row *row, size_t at, enum tally_kind kind,
		  uint32_t other)
{
	struct tally_key key;
	struct tally *tally;

	memset(&key, 0, sizeof(key));
	key.function = frame_id(dump, at);
	key.kind = kind;
	key.other = other;
	HASH_FIND(hh, dump->tallies, &key, sizeof(key), tally);
	if (!tally) {
		tally = xcalloc(1, sizeof(*tally));
		tally->key = key;
		HASH_ADD(hh, dump->tallies, key, sizeof(key), tally);
	}
	if (tally->last != dump->row_number)
		tally->total = add_saturating(tally->total, row->value.count);
	if (!at)
		tally->self = add_saturating(tally->self, row->value.count);
	tally->last = dump->row_number;
}

static void count_row(struct dump *dump, const struct row *row)
{
	profile_walk(&dump->profile, dump->rec, &row->key);
	dump->row_number++;
	dump->raw_length += dump->profile.path.count + 2;
	for (size_t at = 0; at < dump->profile.path.count; at++) {
		count(dump, row, at, TALLY_FUNCTION, 0);
		if (at)
			count(dump, row, at, TALLY_EDGE, frame_id(dump, at - 1));
		if (frame_line(dump, at))
			count(dump, row, at, TALLY_LINE, frame_line(dump, at));
	}
}

static int compare_tallies(const struct tally *a, const struct tally *b)
{
	if (a->key.function != b->key.function)
		return a->key.function < b->key.function ? -1 : 1;
	if (a->key.kind != b->key.kind)
		return a->key.kind < b->key.kind ? -1 : 1;
	return a->key.other < b->key.other ? -1 : 1;
}

static void put_integer(FILE *out, const char *key, uint64_t value)
{
	marshal_symbol(out, key);
	marshal_integer(out, value);
}

/* stackprof prints these as they are. */
static void put_string(FILE *out, const char *key, const char *text)
{
	char *printable = text_printable(text);

	marshal_symbol(out, key);
	marshal_string(out, printable);
	free(printable);
}

/* Writes the run of tallies of one kind as a hash, and returns the tally after it. */
static const struct tally *put_run(FILE *out, const struct tally *tally, enum tally_kind kind)
{
	size_t length = 0;

	for (const struct tally *at = tally; at && at->key.kind == kind; at = at->hh.next)
		length++;
	marshal_symbol(out, kind == TALLY_EDGE ? "edges" : "lines");
	marshal_hash(out, length);
	for (; tally && tally->key.kind == kind; tally = tally->hh.next) {
		marshal_integer(out, tally->key.other);
		if (kind == TALLY_LINE)
			marshal_array(out, 2);
		marshal_integer(out, tally->total);
		if (kind == TALLY_LINE)
			marshal_integer(out, tally->self);
	}
	return tally;
}

static void put_frames(FILE *out, const struct dump *dump)
{
	const char **names =
		functions_name(&dump->profile.functions, dump->rec->symbols, text_printable);

	marshal_symbol(out, "frames");
	marshal_hash(out, dump->profile.functions.pointers.count);
	for (const struct tally *tally = dump->tallies; tally;) {
		const struct frame *function =
			profile_function(&dump->profile, tally->key.function - 1);

		marshal_integer(out, tally->key.function);
		marshal_hash(out, 7);
		put_string(out, "name", names[tally->key.function - 1]);
		put_string(out, "file", function->file ?: "<cfunc>");
		put_integer(out, "samples", tally->self);
		put_integer(out, "total_samples", tally->total);
		tally = put_run(out, tally->hh.next, TALLY_EDGE);
		marshal_symbol(out, "line");
		/* Where the definition is unknown, the first line seen stands in. */
		if (function->line)
			marshal_integer(out, function->line);
		else if (tally && tally->key.kind == TALLY_LINE)
			marshal_integer(out, tally->key.other);
		else
			marshal_nil(out);
		tally = put_run(out, tally, TALLY_LINE);
	}
	free(names);
}

/* For each stack: its depth, a value for each frame from the root, and its count. */
static void put_raw(FILE *out, struct dump *dump, const char *key,
		    uint32_t (*value)(const struct dump *, size_t))
{
	marshal_symbol(out, key);
	marshal_array(out, dump->raw_length);
	rows_each(row, &dump->rec->rows) {
		profile_walk(&dump->profile, dump->rec, &row->key);
		marshal_integer(out, dump->profile.path.count);
		for (size_t at = dump->profile.path.count; at--;)
			marshal_integer(out, value(dump, at));
		marshal_integer(out, row->value.count);
	}
}

static void write_stackprof(FILE *out, const struct recording *rec,
			    const struct render_options *options)
{
	struct dump dump = { rec, .profile.instruction_file = "nonexistent.def" };

	(void)options;
	rows_each(row, &rec->rows)
		count_row(&dump, row);
	HASH_SORT(dump.tallies, compare_tallies);
	fputs(MARSHAL_HEADER, out);
	marshal_hash(out, 9);
	marshal_symbol(out, "version");
	marshal_float(out, "1.2");
	marshal_symbol(out, "mode");
	marshal_symbol(out, rec->unit == UNIT_SAMPLES ? "cpu"
			    : rec->exact	      ? "exits"
						      : "exits_estimate");
	put_integer(out, "interval", rec->rate ? 1000000 / rec->rate : 1);
	put_integer(out, "samples", rows_total(&rec->rows).count);
	put_integer(out, "missed_samples", recording_lost(rec));
	put_integer(out, "gc_samples", 0);
	put_frames(out, &dump);
	put_raw(out, &dump, "raw", frame_id);
	put_raw(out, &dump, "lines", frame_line);
	hash_free(dump.tallies, free);
	profile_free(&dump.profile);
}

const struct format format_stackprof = {
	.name = "stackprof",
	.extensions = { ".stackprof", ".dump" },
	.only = 1U << COMMAND_EXITS | 1U << COMMAND_STACKS,
	.binary = true,
	.write = write_stackprof,
};
