#include "output/saved/document.h"

#include <errno.h>
#include <string.h>

#include "output/formats/json.h"
#include "output/saved/decode.h"
#include "output/saved/plain.h"

#define MAX_KEYS 256

/* Its keys may come in any order. */
struct document {
	const char *path;
	struct scanner *scanner;
	struct error *err;
	struct json_object *head;
	struct decoder decoder;
	size_t problem_line;
	struct memo keys, frames;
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

static const void *as_key(void *symbols, struct json_object *value)
{
	return json_object_is_type(value, json_type_string)
		       ? symbols_text(symbols, json_object_get_string(value))
		       : NULL;
}

static const void *as_frame(void *decoder, struct json_object *value)
{
	return decode_frame(decoder, value);
}

/* Frames that come only once would crowd the others out of the CPU's cache. */
static const void *as_plain_frame(void *decoder, const char *bytes, size_t size, bool *recurs)
{
	struct symbols *symbols = ((struct decoder *)decoder)->rec->symbols;
	size_t known = symbols->frames.count;
	const struct frame *frame = plain_frame(symbols, bytes, size);

	*recurs = symbols->frames.count == known;
	return frame;
}

/* Reads up to the value of the member numbered `index`. 1 if there is one, 0 at the object's end,
 * or a negative errno. */
static int next_key(struct document *doc, size_t index, const char **key)
{
	int status = scanner_next_item(doc->scanner, '}', index);

	if (status <= 0)
		return status;
	if (index == MAX_KEYS)
		return fail(doc->err, -EFBIG, "%s is not a recording: it has over %d keys",
			    doc->path, MAX_KEYS);
	status = scanner_recurring(doc->scanner, &doc->keys, (const void **)key);
	if (!status && !*key)
		return fail(doc->err, -EINVAL, "%s, line %zu: not valid JSON: expected a key",
			    doc->path, scanner_line(doc->scanner));
	return status ?: scanner_expect(doc->scanner, ':') ?: 1;
}

static int read_stack(struct document *doc)
{
	int status = scanner_expect(doc->scanner, '[');

	doc->decoder.stack.count = 0;
	for (size_t i = 0; !status && (status = scanner_next_item(doc->scanner, ']', i)) > 0; i++) {
		const void *frame;

		if (i == MAX_VALUE_ITEMS)
			return scanner_value_too_large(doc->scanner);
		status = scanner_recurring(doc->scanner, &doc->frames, &frame);
		if (!status)
			vec_push(&doc->decoder.stack, frame);
	}
	return status;
}

/* A deep stack of long names is larger than a value may be, so it is read a frame at a time. */
static int read_row(struct document *doc, struct json_object **row)
{
	struct spent spent = { 0 };
	const char *key;
	int status = scanner_peek(doc->scanner);

	doc->decoder.stack.count = 0;
	if (status != '{')
		return status < 0 ? status : scanner_value(doc->scanner, row, &spent);
	*row = json_object_new_object();
	status = scanner_expect(doc->scanner, '{');
	for (size_t i = 0; !status && (status = next_key(doc, i, &key)) > 0; i++) {
		struct json_object *value;

		status = scanner_peek(doc->scanner);
		if (status == '[' && !strcmp(key, "stack")) {
			status = read_stack(doc);
		} else if (status >= 0) {
			status = scanner_value(doc->scanner, &value, &spent);
			json_object_object_add_ex(*row, key, value, JSON_C_OBJECT_KEY_IS_CONSTANT);
		}
	}
	return status;
}

static int read_list(struct document *doc, const char *key)
{
	int status = scanner_expect(doc->scanner, '[');

	for (size_t i = 0; !status && (status = scanner_next_item(doc->scanner, ']', i)) > 0; i++) {
		struct json_object *item = NULL;

		status = read_row(doc, &item);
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
	int status;

	if (json_object_object_get_ex(doc->head, key, NULL))
		return fail(doc->err, -EINVAL, "%s has \"%s\" twice", doc->path, key);
	status = scanner_peek(doc->scanner);
	if (status == '[' && is_row_list(key)) {
		status = read_list(doc, key);
		value = json_object_new_array();
	} else if (status >= 0) {
		status = scanner_value(doc->scanner, &value, &(struct spent){ 0 });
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
	const char *key;

	for (size_t i = 0; !status && (status = next_key(doc, i, &key)) > 0; i++)
		status = read_member(doc, key);
	return status;
}

int document_read(struct recording *rec, struct scanner *scanner, const char *path,
		  struct error *err)
{
	struct document doc = {
		path,
		scanner,
		err,
		json_object_new_object(),
		.decoder.rec = rec,
		.keys = { .decode = as_key, .context = rec->symbols },
		.frames = { .decode = as_frame,
			    .decode_plain = as_plain_frame,
			    .context = &doc.decoder },
	};
	int status = read_members(&doc) ?: check_format(&doc);

	if (!status) {
		decode_head(&doc.decoder, doc.head);
		if (doc.decoder.problem[0])
			status = fail(err, -EINVAL, "%s: %s", path, doc.decoder.problem);
	}
	memo_free(&doc.keys);
	memo_free(&doc.frames);
	vec_free(&doc.decoder.stack);
	json_object_put(doc.head);
	return status;
}
