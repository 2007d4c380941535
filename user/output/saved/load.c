#include "output/saved/load.h"

#include <errno.h>
#include <math.h>

#include "output/functions.h"
#include "output/saved/document.h"
#include "output/saved/merge.h"
#include "output/words.h"

#define LIKE_COVERAGE 0.8 /* the least of two coverages that are alike, over the other */

struct sum {
	struct recording *rec;
	const char *first_path;
	long documents;
	struct interner starts;
	double least_coverage, most_coverage; /* of a file */
	double file_seconds, file_covered_seconds;
	struct error *err;
};

/* No two runs begin in the same nanosecond, so this finds a copy, or a merge beside its part. */
static void note_start(struct sum *sum, struct recording *rec, const char *path)
{
	size_t before = sum->starts.bytes;

	intern(&sum->starts, &rec->start_unix_ns, sizeof(rec->start_unix_ns));
	if (rec->start_unix_ns && sum->starts.bytes == before)
		recording_warn(rec,
			       "%s begins at the same instant as an earlier input, so its events "
			       "are probably counted twice",
			       path);
}

static int add_document(struct sum *sum, struct scanner *scanner, const char *path)
{
	struct recording next, *rec = sum->documents++ ? &next : sum->rec;
	int status;

	recording_init(&next, sum->rec->symbols, sum->rec->command);
	status = document_read(rec, scanner, path, sum->err);
	note_start(sum, rec, path);
	sum->file_seconds += rec->seconds;
	sum->file_covered_seconds += rec->covered_seconds;
	if (!status && rec == &next)
		status = recordings_merge(sum->rec, sum->first_path, &next, path,
					  path == sum->first_path, sum->err);
	recording_free(&next);
	return status;
}

static void note_coverage(struct sum *sum)
{
	if (sum->file_seconds > 0) {
		double coverage = sum->file_covered_seconds / sum->file_seconds;

		sum->least_coverage = fmin(sum->least_coverage, coverage);
		sum->most_coverage = fmax(sum->most_coverage, coverage);
	}
	sum->file_seconds = sum->file_covered_seconds = 0;
}

static int add_file(struct sum *sum, const char *path)
{
	struct scanner *scanner = scanner_open(path, sum->err);
	int status;

	if (!scanner)
		return -EIO;
	status = scanner_peek(scanner);
	if (!status)
		status = fail_hint(sum->err, -ENODATA, RECORD_HINT, "%s is empty", path);
	while (status == '{')
		status = add_document(sum, scanner, path) ?: scanner_peek(scanner);
	if (status > 0)
		status = fail_hint(
			sum->err, -EINVAL, RECORD_HINT,
			"%s is not a recording: line %zu does not start a JSON object in UTF-8",
			path, scanner_line(scanner));
	scanner_close(scanner);
	note_coverage(sum);
	return status;
}

long recordings_load(struct recording *rec, struct symbols *symbols, char *const *paths,
		     size_t count, struct error *err)
{
	struct sum sum = { rec, paths[0], .least_coverage = INFINITY, .err = err };
	int status = 0;

	recording_init(rec, symbols, COMMAND_OPS);
	for (size_t i = 0; i < count && !status; i++)
		status = add_file(&sum, paths[i]);
	interner_free(&sum.starts);
	if (status)
		return status;
	if (sum.least_coverage < LIKE_COVERAGE * sum.most_coverage)
		recording_warn(rec,
			       "merged from recordings of unlike coverage, from %s to %s of their "
			       "time; counts are not scaled, so the better covered weigh more",
			       say_share(sum.least_coverage).text,
			       say_share(sum.most_coverage).text);
	if (count > 1)
		functions_align(rec, rec);
	recording_check_sums(rec);
	return sum.documents;
}
