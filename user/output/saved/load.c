#include "output/saved/load.h"

#include <errno.h>
#include <string.h>

#include "output/saved/decode.h"
#include "output/formats/json.h"
#include "output/saved/scanner.h"
#include "output/words.h"

#define MAX_KEYS 256
#define RECORD_HINT "`vmscope ops`, `calls`, `exits` and `stacks` save one with -o FILE.json"

/* One JSON object of a file. Its keys may come in any order. */
struct document {
	const char *path;
	struct scanner *scanner;
	struct error *err;
	struct json_object *head;
	struct decoder decoder;
	size_t problem_line;
};

static int check_format(const struct document *doc)
{
	struct json_object *format = json_object_object_get(doc->head, "format");
	double number = json_object_get_double(format);

	if (number > RECORDING_FORMAT)
		return fail_hint(doc->err, -ENOTSUP,
				 "read it with the vmscope that wrote it, or a later one",
				 "%s has format %g, which is newer than this vmscope's format %d",
				 doc->path, number, RECORDING_FORMAT);
	if (number != RECORDING_FORMAT)
		return fail_hint(doc->err, -EINVAL, RECORD_HINT,
				 "%s is not a recording: it has no \"format\": %d", doc->path,
				 RECORDING_FORMAT);
	return 0;
}

/* A bad row waits until the format is known: in a newer one, that is the cause. */
static int check_so_far(const struct document *doc)
{
	int status;

	if (!json_object_object_get(doc->head, "format"))
		return 0;
	status = check_format(doc);
	if (!status && doc->problem_line)
		return fail(doc->err, -EINVAL, "%s, line %zu: %s", doc->path, doc->problem_line,
			    doc->decoder.problem);
	return status;
}

static int read_list(struct document *doc, const char *key)
{
	int status = scanner_expect(doc->scanner, '[');

	for (size_t i = 0; !status && (status = scanner_next_item(doc->scanner, ']', i)) > 0; i++) {
		struct json_object *item;

		status = scanner_value(doc->scanner, &item);
		if (!status && !doc->problem_line) {
			decode_item(&doc->decoder, key, item);
			if (doc->decoder.problem[0])
				doc->problem_line = scanner_line(doc->scanner);
			status = check_so_far(doc);
		}
		json_object_put(item);
	}
	return status;
}

static int read_member(struct document *doc, const char *key)
{
	struct json_object *value = NULL;
	int status = scanner_expect(doc->scanner, ':');

	if (status)
		return status;
	if (json_object_object_get_ex(doc->head, key, NULL))
		return fail(doc->err, -EINVAL, "%s has \"%s\" twice", doc->path, key);
	if (json_object_object_length(doc->head) == MAX_KEYS)
		return fail(doc->err, -EFBIG, "%s is not a recording: it has over %d keys",
			    doc->path, MAX_KEYS);
	status = scanner_peek(doc->scanner);
	if (status == '[' && is_row_list(key)) {
		status = read_list(doc, key);
		value = json_object_new_array();
	} else if (status >= 0) {
		status = scanner_value(doc->scanner, &value);
		if (!status && value && is_row_list(key) && !doc->problem_line) {
			snprintf(doc->decoder.problem, sizeof(doc->decoder.problem),
				 "\"%s\" must be a list", key);
			doc->problem_line = scanner_line(doc->scanner);
		}
	}
	json_object_object_add(doc->head, key, value);
	return status ?: check_so_far(doc);
}

static int read_members(struct document *doc)
{
	int status = scanner_expect(doc->scanner, '{');

	for (size_t i = 0; !status && (status = scanner_next_item(doc->scanner, '}', i)) > 0; i++) {
		struct json_object *key;

		status = scanner_value(doc->scanner, &key);
		if (!status && !json_object_is_type(key, json_type_string))
			status = fail(doc->err, -EINVAL,
				      "%s, line %zu: not valid JSON: expected a key", doc->path,
				      scanner_line(doc->scanner));
		status = status ?: read_member(doc, json_object_get_string(key));
		json_object_put(key);
	}
	return status;
}

static int read_document(struct recording *rec, struct scanner *scanner, const char *path,
			 struct error *err)
{
	struct document doc = { path, scanner, err, json_object_new_object(), .decoder.rec = rec };
	int status = read_members(&doc) ?: check_format(&doc);

	if (!status) {
		decode_head(&doc.decoder, doc.head);
		if (doc.decoder.problem[0])
			status = fail(err, -EINVAL, "%s: %s", path, doc.decoder.problem);
	}
	json_object_put(doc.head);
	return status;
}

static const char *say_flags(const struct recording *rec)
{
	if (rec->by_function)
		return rec->pairs ? " --by function --pairs" : " --by function";
	return rec->pairs ? " --pairs" : "";
}

int recordings_match(const struct recording *rec, const char *path, const struct recording *other,
		     const char *other_path, const char *verb, struct error *err)
{
	if (rec->command != other->command || rec->by_function != other->by_function ||
	    rec->pairs != other->pairs)
		return fail(err, -EINVAL,
			    "cannot %s recordings of different commands: %s is of `%s%s`, and %s "
			    "of `%s%s`",
			    verb, path, command_names[rec->command], say_flags(rec), other_path,
			    command_names[other->command], say_flags(other));
	if (rec->unit != other->unit)
		return fail(err, -EINVAL, "cannot %s different units: %s holds %s, and %s holds %s",
			    verb, path, say_subject(rec), other_path, say_subject(other));
	return 0;
}

/* Beside recordings that have call paths, one that has none must not vanish from the graph. */
static void give_paths(struct recording *rec)
{
	rows_each(row, &rec->rows) {
		struct row_key key = {
			.stack = symbols_stack(rec->symbols, row->key.function, NULL),
			.pid = row->key.pid,
			.truncated = 1,
		};

		rows_add(&rec->paths, &key,
			 (struct row_value){ row->value.count, .self_ns = row->value.self_ns });
	}
}

static void merge_targets(struct target_facts *into, const struct target_facts *from)
{
	if (into->pid == from->pid && into->pid) {
		into->exit_code = from->ended ? from->exit_code : into->exit_code;
		into->ended |= from->ended;
	} else {
		into->pid = 0;
		into->exit_code = into->exit_code == from->exit_code ? into->exit_code : -1;
		into->ended &= from->ended;
	}
	into->unverified |= from->unverified;
	into->unrated |= from->unrated;
	if (into->vm != from->vm)
		into->vm = into->version = NULL;
	if (into->version != from->version)
		into->version = NULL;
	if (from->peak_rss_bytes > into->peak_rss_bytes)
		into->peak_rss_bytes = from->peak_rss_bytes;
}

/* Ids mean something within one run only, which a series in one file is. */
static void merge_recent(struct recording *into, const struct recording *from, bool same_run)
{
	if (!same_run) {
		into->recent.count = 0;
		return;
	}
	vec_each(capture, &from->recent)
		if (!into->recent.count ||
		    capture->id > into->recent.items[into->recent.count - 1].id)
			vec_push(&into->recent, *capture);
}

static void merge(struct recording *into, struct recording *from)
{
	bool measured = into->probe_seconds >= 0 && from->probe_seconds >= 0;

	if (!rows_count(&into->paths) != !rows_count(&from->paths))
		give_paths(rows_count(&into->paths) ? from : into);
	if (into->source != from->source)
		recording_warn(into, "merged from the sources %s and %s",
			       source_names[into->source], source_names[from->source]);
	if (into->rate != from->rate) {
		recording_warn(into,
			       "merged from different sampling rates, so samples differ in weight");
		into->rate = 0;
	}
	merge_targets(&into->target, &from->target);
	recording_merge(into, from);
	if (!measured)
		into->probe_seconds = -1;
}

/* `*first` is the path of what `rec` holds so far, or NULL. */
static int add_document(struct recording *rec, const char **first, struct scanner *scanner,
			const char *path, struct error *err)
{
	struct recording next;
	int status;

	if (!*first) {
		*first = path;
		return read_document(rec, scanner, path, err);
	}
	recording_init(&next, rec->symbols, rec->command);
	status = read_document(&next, scanner, path, err)
			 ?: recordings_match(rec, *first, &next, path, "merge", err);
	if (!status) {
		merge_recent(rec, &next, path == *first && rec->target.pid == next.target.pid);
		merge(rec, &next);
	}
	recording_free(&next);
	return status;
}

static int add_file(struct recording *rec, const char **first, const char *path, struct error *err)
{
	struct scanner *scanner = scanner_open(path, err);
	int status;

	if (!scanner)
		return -EIO;
	status = scanner_peek(scanner);
	if (!status)
		status = fail_hint(err, -ENODATA, RECORD_HINT, "%s is empty", path);
	while (status == '{')
		status = add_document(rec, first, scanner, path, err) ?: scanner_peek(scanner);
	if (status > 0)
		status = fail_hint(
			err, -EINVAL, RECORD_HINT,
			"%s is not a recording: line %zu does not start a JSON object in UTF-8",
			path, scanner_line(scanner));
	scanner_close(scanner);
	return status;
}

int recordings_load(struct recording *rec, struct symbols *symbols, char *const *paths,
		    size_t count, struct error *err)
{
	const char *first = NULL;
	int status = 0;

	recording_init(rec, symbols, COMMAND_OPS);
	for (size_t i = 0; i < count && !status; i++)
		status = add_file(rec, &first, paths[i], err);
	return status;
}
