/* `vmscope jitdump`: lists, follows, searches or sums up a jitdump file or a perf map. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/events.h"
#include "cli/output_options.h"
#include "jit/index.h"
#include "jit/listing.h"
#include "output/outfile.h"

#define FOLLOW_NS (50 * NS_PER_MS)
#define MAX_DAMAGE_NOTES 20

enum option_key {
	OPTION_FOLLOW = 0x100,
	OPTION_LOOKUP,
	OPTION_AT,
	OPTION_SUMMARY,
};

static const struct argp_option options[] = {
	{ "follow", OPTION_FOLLOW, NULL, 0, "Go on listing as the file grows, until Ctrl-C", 0 },
	{ "lookup", OPTION_LOOKUP, "ADDR", 0, "Name the code at a hexadecimal address", 0 },
	{ "at", OPTION_AT, "TIMESTAMP", 0, "With --lookup: at that time, not at the file's end",
	  0 },
	{ "summary", OPTION_SUMMARY, NULL, 0, "Code size and compilations by function", 0 },
	{ "format", KEY_FORMAT, "F", 0, "text (default) or json", 0 },
	{ "output", 'o', "FILE", 0, "Write there; a name that ends in .json selects JSON", 0 },
	{ 0 },
};

struct job {
	const char *path;
	struct output_options output;
	bool follow, lookup, timed, summary;
	uint64_t address, time;

	struct jit_reader reader;
	struct jit_index index;
	struct listing listing;
	uint64_t counts[JIT_KINDS];
	VEC(char *) warnings;
	uint64_t warning_count;
	bool repeating; /* a second pass, whose damage has been told of */
};

static uint64_t parse_unsigned(struct argp_state *state, const char *text, int base,
			       const char *expected)
{
	uint64_t value;
	char *end;

	errno = 0;
	value = strtoull(text, &end, base);
	if (!isxdigit((unsigned char)*text) || *end || errno)
		argp_error(state, "%s, not '%s'", expected, text);
	return value;
}

static void check_options(struct argp_state *state, struct job *job)
{
	if (!job->path)
		argp_error(state, "give a jitdump file or a perf map");
	else if (outfile_harm(job->output.path, job->path))
		argp_error(state, "-o would replace the file that is being read");
	if (job->follow + job->lookup + job->summary > 1)
		argp_error(state, "give only one of --follow, --lookup and --summary");
	if (job->timed && !job->lookup)
		argp_error(state, "--at goes with --lookup");
	job->listing.json = wants_json(state, &job->output);
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct job *job = state->input;

	switch (key) {
	case OPTION_FOLLOW:
		job->follow = true;
		break;
	case OPTION_SUMMARY:
		job->summary = true;
		break;
	case OPTION_LOOKUP:
		job->lookup = true;
		job->address =
			parse_unsigned(state, value, 16, "--lookup takes a hexadecimal address");
		break;
	case OPTION_AT:
		job->timed = true;
		job->time =
			parse_unsigned(state, value, 10, "--at takes a timestamp as it is listed");
		break;
	case ARGP_KEY_ARG:
		if (job->path)
			argp_error(state, "give one file");
		job->path = value;
		break;
	case ARGP_KEY_END:
		check_options(state, job);
		break;
	default:
		return parse_output_option(key, value, state, &job->output);
	}
	return 0;
}

static void note(struct job *job, const char *sentence)
{
	log_line("%s", sentence);
	vec_push(&job->warnings, xstrdup(sentence));
}

static void note_damage(struct job *job, const struct jit_record *record)
{
	struct error damage;

	if (job->warning_count++ >= MAX_DAMAGE_NOTES)
		return;
	jit_describe_damage(&job->reader, record, &damage);
	note(job, damage.message);
}

/* Whether this pass over the file writes its records. JSON has the counts before the rows. */
static bool is_listing(const struct job *job)
{
	return !job->lookup && !job->summary &&
	       (!job->listing.json || job->follow || job->repeating);
}

static int take_record(struct job *job, const struct jit_record *record, struct error *err)
{
	job->counts[record->kind]++;
	if (record->kind >= JIT_GARBLED) {
		if (!job->repeating)
			note_damage(job, record);
	} else if (job->lookup) {
		return jit_index_add(&job->index, &job->reader, record, err);
	} else if (job->summary && record->kind == JIT_LOAD) {
		listing_count(&job->listing, record);
	} else if (is_listing(job) && !listing_record(&job->listing, &job->reader, record)) {
		log_line("%s: the line table at byte offset %" PRIu64 " is cut short", job->path,
			 record->offset);
	}
	return 0;
}

static int read_records(struct job *job, struct error *err)
{
	struct jit_record record;
	int code;

	while ((code = jit_reader_next(&job->reader, &record, err)) > 0)
		if ((code = take_record(job, &record, err)) || ferror_unlocked(job->listing.out))
			break;
	return code;
}

static int follow(struct job *job, struct error *err)
{
	struct events events;
	int code = events_open(&events, NULL, err);

	while (!code && !(code = read_records(job, err)) && !fflush(job->listing.out) &&
	       !ferror(job->listing.out) && !outfile_reader_left(job->output.path) &&
	       !events_wait(&events, clock_ns() + FOLLOW_NS))
		if (!jit_reader_poll(&job->reader))
			log_line("%s was rewritten; listing it from the start", job->path);
	events_close(&events);
	return code;
}

/* Fails only if nothing could be read. */
static int read_to_end(struct job *job, struct error *err)
{
	int code = job->follow ? follow(job, err) : 0;

	job->reader.final = true;
	code = code ?: read_records(job, err);
	if (ferror(job->listing.out) || (job->follow && !job->reader.input.size))
		return 0;
	code = code ?: jit_reader_finish(&job->reader, err);
	if (code < 0 && job->reader.format == JIT_UNDECIDED)
		return code;
	if (code)
		note(job, err->message);
	if (job->warning_count > MAX_DAMAGE_NOTES) {
		error_set(err, "%s: %" PRIu64 " more were skipped", job->path,
			  job->warning_count - MAX_DAMAGE_NOTES);
		note(job, err->message);
	}
	return code < 0 || job->counts[JIT_BAD_SIZE] ? EXIT_FAILED : EXIT_OK;
}

static int write_results(struct job *job, struct error *err)
{
	struct native_symbol symbol;

	if (job->lookup &&
	    !jit_index_lookup(&job->index, &job->reader, job->address, job->time, &symbol))
		return fail(err, -ENOENT, "%s describes no code at 0x%" PRIx64 "%s", job->path,
			    job->address, job->timed ? " at that time" : "");
	listing_begin(&job->listing, &job->reader, job->counts, job->warnings.items,
		      job->warnings.count);
	if (job->lookup) {
		listing_symbol(&job->listing, job->address, &symbol);
	} else if (job->summary) {
		listing_totals(&job->listing);
	} else if (job->listing.json) {
		job->repeating = true;
		jit_reader_rewind(&job->reader);
		read_records(job, err);
	}
	listing_end(&job->listing);
	return 0;
}

/* An exit status, or a negative errno with `err` set. */
static int run_job(struct job *job, struct error *err)
{
	struct outfile *file = outfile_open(job->output.path, err);
	int status, code;

	if (!file)
		return -EIO;
	job->listing.out = outfile_stream(file);
	code = status = read_to_end(job, err);
	if (code >= 0 && !job->follow)
		code = write_results(job, err);
	if (code < 0) {
		outfile_discard(file);
		return code;
	}
	code = outfile_commit(file, err);
	return code && code != -EPIPE ? code : status;
}

static int run(int argc, char **argv)
{
	static const struct argp parser = {
		options, parse_option, "FILE",
		.doc = "Lists the records of a jitdump file, or the lines of a perf map."
	};
	struct job job = { .time = UINT64_MAX };
	struct error err;
	int code, fd;

	argp_parse(&parser, argc, argv, 0, NULL, &job);
	code = fd = jit_file_open(job.path, &err);
	if (fd >= 0) {
		jit_reader_open(&job.reader, fd, job.path);
		code = run_job(&job, &err);
		jit_reader_close(&job.reader);
	}
	jit_index_free(&job.index);
	listing_free(&job.listing);
	vec_each(warning, &job.warnings)
		free(*warning);
	vec_free(&job.warnings);
	if (code < 0)
		error_print(&err);
	return code < 0 ? EXIT_FAILED : code;
}

SUBCOMMAND(jitdump, .rank = 10, .name = "jitdump",
	   .summary = "the JIT code in a jitdump file or a perf map", .run = run);
