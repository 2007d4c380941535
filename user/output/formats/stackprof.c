/* A stackprof dump, laid out like the one that Ruby's JITs write for their side exits. */
#include "base/text.h"
#include "output/formats/marshal.h"
#include "output/profile.h"
#include "output/format.h"

#define PREFETCHED_EDGES 32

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
	size_t last;	    /* the last row in `total`: a stack counts once, however it recurs */
	struct tally *next; /* once they are sorted */
};

struct place {
	struct tally *function, *line;
};

struct dump {
	const struct recording *rec;
	struct profile profile;
	struct interner table;
	VEC(struct tally *) tallies;
	VEC(struct place) places; /* by location */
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

static struct tally *tally_of(struct dump *dump, uint32_t function, enum tally_kind kind,
			      uint32_t other)
{
	struct tally_key key = { function, kind, other };
	struct tally *tally = intern_entry(&dump->table, &key, sizeof(key), sizeof(*tally));

	if (dump->table.count > dump->tallies.count)
		vec_push(&dump->tallies, tally);
	return tally;
}

static void count(const struct dump *dump, struct tally *tally, const struct row *row, size_t at)
{
	if (tally->last != dump->row_number)
		tally->total = add_saturating(tally->total, row->value.count);
	if (!at)
		tally->self = add_saturating(tally->self, row->value.count);
	tally->last = dump->row_number;
}

/* There may be a million edges, so finding each would wait for memory. */
static void prefetch_edges(const struct dump *dump)
{
	uint32_t hashes[PREFETCHED_EDGES] = { 0 };
	size_t count = 0;

	for (; count + 1 < dump->profile.path.count && count < PREFETCHED_EDGES; count++) {
		struct tally_key key = { frame_id(dump, count + 1), TALLY_EDGE,
					 frame_id(dump, count) };

		hashes[count] = hash_bytes(&key, sizeof(key));
	}
	interner_prefetch(&dump->table, hashes, count);
}

static void count_row(struct dump *dump, const struct row *row)
{
	profile_walk(&dump->profile, dump->rec, &row->key);
	rows_prefetch_stack(row->next);
	prefetch_edges(dump);
	dump->row_number++;
	dump->raw_length += dump->profile.path.count + 2;
	for (size_t at = 0; at < dump->profile.path.count; at++) {
		uint32_t location = dump->profile.path.items[at], id = frame_id(dump, at);
		uint32_t line = frame_line(dump, at);

		if (location >= dump->places.count)
			vec_push(&dump->places,
				 (struct place){ tally_of(dump, id, TALLY_FUNCTION, 0),
						 line ? tally_of(dump, id, TALLY_LINE, line)
						      : NULL });
		count(dump, dump->places.items[location].function, row, at);
		if (line)
			count(dump, dump->places.items[location].line, row, at);
		if (at)
			count(dump, tally_of(dump, id, TALLY_EDGE, frame_id(dump, at - 1)), row,
			      at);
	}
}

static int compare_tallies(const void *left, const void *right)
{
	const struct tally *a = *(struct tally *const *)left, *b = *(struct tally *const *)right;

	if (a->key.function != b->key.function)
		return a->key.function < b->key.function ? -1 : 1;
	if (a->key.kind != b->key.kind)
		return a->key.kind < b->key.kind ? -1 : 1;
	return a->key.other < b->key.other ? -1 : 1;
}

static const struct tally *sort_tallies(struct dump *dump)
{
	if (!dump->tallies.count)
		return NULL;
	qsort(dump->tallies.items, dump->tallies.count, sizeof(struct tally *), compare_tallies);
	for (size_t i = 1; i < dump->tallies.count; i++)
		dump->tallies.items[i - 1]->next = dump->tallies.items[i];
	return dump->tallies.items[0];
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

	for (const struct tally *at = tally; at && at->key.kind == kind; at = at->next)
		length++;
	marshal_symbol(out, kind == TALLY_EDGE ? "edges" : "lines");
	marshal_hash(out, length);
	for (; tally && tally->key.kind == kind; tally = tally->next) {
		marshal_integer(out, tally->key.other);
		if (kind == TALLY_LINE)
			marshal_array(out, 2);
		marshal_integer(out, tally->total);
		if (kind == TALLY_LINE)
			marshal_integer(out, tally->self);
	}
	return tally;
}

static void put_frames(FILE *out, struct dump *dump)
{
	const char **names =
		functions_name(&dump->profile.functions, dump->rec->symbols, text_printable);

	marshal_symbol(out, "frames");
	marshal_hash(out, dump->profile.functions.pointers.count);
	for (const struct tally *tally = sort_tallies(dump); tally;) {
		const struct frame *function =
			profile_function(&dump->profile, tally->key.function - 1);

		marshal_integer(out, tally->key.function);
		marshal_hash(out, 7);
		put_string(out, "name", names[tally->key.function - 1]);
		put_string(out, "file", function->file ?: "<cfunc>");
		put_integer(out, "samples", tally->self);
		put_integer(out, "total_samples", tally->total);
		tally = put_run(out, tally->next, TALLY_EDGE);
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
		rows_prefetch_stack(row->next);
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
	interner_free(&dump.table);
	vec_free(&dump.tallies);
	vec_free(&dump.places);
	profile_free(&dump.profile);
}

const struct format format_stackprof = {
	.name = "stackprof",
	.extensions = { ".stackprof", ".dump" },
	.only = 1U << COMMAND_EXITS | 1U << COMMAND_STACKS,
	.binary = true,
	.write = write_stackprof,
};
