#include "output/saved/scanner.h"

#include <errno.h>
#include <fcntl.h>
#include <json-c/json_tokener.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "output/text/progress.h"

#define MAX_FOREIGN_MB 1024 /* once unpacked */
#define OWN_START "{\"format\": "
#define MAX_MEMO_BYTES (256 << 20)
#define MAX_VALUE_MB 16
#define BUFFER_BYTES (256 << 10)
#define MAX_NESTING 16
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct spelled {
	const void *decoded;
	UT_hash_handle hh;
	char bytes[];
};

struct scanner {
	const char *path;
	struct error *err;
	gzFile file;
	struct json_tokener *tokener;
	off_t file_size;
	uint64_t opened_at;
	struct progress progress;
	bool own; /* it starts as vmscope's own do, which may have any size */
	size_t line, total, at, size;
	size_t idle;		      /* bytes read since the last value */
	char bytes[BUFFER_BYTES + 1]; /* a NUL follows the last one read */
};

static int check_size(struct scanner *scanner)
{
	size_t most = (size_t)MAX_FOREIGN_MB << 20;

	if (scanner->idle > most)
		return fail(scanner->err, -EFBIG, "%s is too large: it has over %d MB of blanks",
			    scanner->path, MAX_FOREIGN_MB);
	if (!scanner->own && (scanner->total > most || (size_t)scanner->file_size > most))
		return fail_hint(scanner->err, -EFBIG, "give the file as vmscope saved it",
				 "%s is too large: one that vmscope did not write may have %d MB, "
				 "unpacked",
				 scanner->path, MAX_FOREIGN_MB);
	return 0;
}

static int cut_short(struct scanner *scanner)
{
	return fail_hint(scanner->err, -ENODATA, "copy or record it again",
			 "%s is cut short: it is truncated at line %zu", scanner->path,
			 scanner->line);
}

static int not_json(struct scanner *scanner, const char *why)
{
	return fail(scanner->err, -EINVAL, "%s, line %zu: not valid JSON: %s", scanner->path,
		    scanner->line, why);
}

struct scanner *scanner_open(const char *path, struct error *err)
{
	int fd = strcmp(path, "-") != 0 ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
	struct scanner *scanner;
	struct stat status;

	if (fd < 0) {
		error_set_system(err, errno, "cannot read %s", path);
		return NULL;
	}
	scanner = xcalloc(1, sizeof(*scanner));
	scanner->file_size = fstat(fd, &status) ? 0 : status.st_size;
	scanner->path = path;
	scanner->err = err;
	scanner->line = 1;
	scanner->opened_at = clock_ns();
	scanner->file = gzdopen(fd, "rb");
	/* Not strict: json-c 0.18 would then refuse every character outside ASCII. */
	scanner->tokener = json_tokener_new_ex(MAX_NESTING);
	return scanner;
}

void scanner_close(struct scanner *scanner)
{
	progress_clear(&scanner->progress);
	gzclose(scanner->file);
	json_tokener_free(scanner->tokener);
	free(scanner);
}

size_t scanner_line(const struct scanner *scanner)
{
	return scanner->line;
}

static void show_progress(struct scanner *scanner)
{
	double seconds = (double)(clock_ns() - scanner->opened_at) / NS_PER_SECOND;
	double read = (double)gzoffset(scanner->file), size = (double)scanner->file_size;

	if (seconds >= 1 && read > 0 && read <= size)
		progress_show(&scanner->progress, read / size, seconds * (size - read) / read);
}

/* 1 if there are bytes to read, 0 at the end of the file, or a negative errno. */
static int fill(struct scanner *scanner)
{
	int size, status;

	if (scanner->at < scanner->size)
		return 1;
	size = gzread(scanner->file, scanner->bytes, BUFFER_BYTES);
	gzerror(scanner->file, &status);
	if (size < 0)
		return fail(scanner->err, -EIO, "cannot read %s: %s", scanner->path,
			    status == Z_ERRNO ? strerror(errno) : "its gzip data is damaged");
	if (!size)
		return status == Z_BUF_ERROR ? cut_short(scanner) : 0;
	scanner->at =
		!scanner->total && size > 3 && !memcmp(scanner->bytes, BYTE_ORDER_MARK, 3) ? 3 : 0;
	if (!scanner->total)
		scanner->own = !strncmp(scanner->bytes, OWN_START, strlen(OWN_START));
	scanner->size = size;
	scanner->bytes[size] = '\0';
	scanner->total += size;
	scanner->idle += size;
	show_progress(scanner);
	return check_size(scanner) ?: 1;
}

int scanner_peek(struct scanner *scanner)
{
	int status;

	while ((status = fill(scanner)) > 0) {
		size_t at = scanner->at;

		for (; at < scanner->size; at++) {
			unsigned char byte = scanner->bytes[at];

			if (byte == '\n') {
				scanner->line++;
			} else if (byte != ' ' && byte != '\t' && byte != '\r') {
				scanner->at = at;
				return byte ?: not_json(scanner, "a NUL byte");
			}
		}
		scanner->at = at;
	}
	return status;
}

int scanner_expect(struct scanner *scanner, char wanted)
{
	char why[] = "expected '?'";
	int byte = scanner_peek(scanner);

	if (byte <= 0)
		return byte ?: cut_short(scanner);
	*strchr(why, '?') = wanted;
	if (byte != wanted)
		return not_json(scanner, why);
	scanner->at++;
	return 0;
}

int scanner_next_item(struct scanner *scanner, char closer, size_t index)
{
	int byte = scanner_peek(scanner);

	if (byte < 0)
		return byte;
	if (byte == closer)
		return scanner_expect(scanner, closer);
	return index ? scanner_expect(scanner, ',') ?: 1 : 1;
}

/* Steps over bytes that json-c has read, and returns at most how many items they held. */
static size_t consume(struct scanner *scanner, size_t size)
{
	const char *bytes = scanner->bytes + scanner->at;
	size_t items = 0, lines = 0;

	for (size_t i = 0; i < size; i++) {
		lines += bytes[i] == '\n';
		items += bytes[i] == ',';
	}
	scanner->line += lines;
	scanner->at += size;
	return items;
}

int scanner_value_too_large(struct scanner *scanner)
{
	return fail(scanner->err, -EFBIG,
		    "%s, line %zu: a value is too large: one may have %d MB and %d items",
		    scanner->path, scanner->line, MAX_VALUE_MB, MAX_VALUE_ITEMS);
}

int scanner_value(struct scanner *scanner, struct json_object **value, struct spent *spent)
{
	enum json_tokener_error error = json_tokener_continue;
	int status = scanner_peek(scanner);

	*value = NULL;
	scanner->idle = 0;
	json_tokener_reset(scanner->tokener);
	while (error == json_tokener_continue) {
		if (spent->bytes > (size_t)MAX_VALUE_MB << 20 || spent->items > MAX_VALUE_ITEMS)
			return scanner_value_too_large(scanner);
		if (status <= 0 || (status = fill(scanner)) <= 0)
			return status ?: cut_short(scanner);
		*value = json_tokener_parse_ex(scanner->tokener, scanner->bytes + scanner->at,
					       scanner->size - scanner->at);
		error = json_tokener_get_error(scanner->tokener);
		spent->bytes += json_tokener_get_parse_end(scanner->tokener);
		spent->items += consume(scanner, json_tokener_get_parse_end(scanner->tokener));
	}
	if (error == json_tokener_error_depth)
		return fail(scanner->err, -EINVAL,
			    "%s, line %zu: nested too deeply: the limit is %d levels",
			    scanner->path, scanner->line, MAX_NESTING);
	return error == json_tokener_success ? 0
					     : not_json(scanner, json_tokener_error_desc(error));
}

/* A guess at the size of the string or object that comes next, or 0. If it is wrong, json-c takes
 * other bytes, and nothing is remembered. */
static size_t flat_size(const struct scanner *scanner)
{
	const char *start = scanner->bytes + scanner->at, *end;

	if (*start != '"' && *start != '{')
		return 0;
	end = strchr(start + 1, *start == '"' ? '"' : '}');
	while (end && *end == '}' && end[1] != ',' && end[1] != ']')
		end = strchr(end + 1, '}');
	return end && !memchr(start, '\n', end - start) ? end + 1 - start : 0;
}

static void remember(struct memo *memo, const char *bytes, size_t size, const void *decoded)
{
	struct spelled *entry = xcalloc(1, sizeof(*entry) + size);

	memcpy(entry->bytes, bytes, size);
	entry->decoded = decoded;
	HASH_ADD_KEYPTR(hh, memo->table, entry->bytes, size, entry);
	memo->bytes += sizeof(*entry) + size;
}

int scanner_recurring(struct scanner *scanner, struct memo *memo, const void **decoded)
{
	int status = scanner_peek(scanner);
	size_t size = status > 0 ? flat_size(scanner) : 0, at = scanner->at, total = scanner->total;
	struct spelled *known = NULL;
	struct json_object *value;

	if (status < 0)
		return status;
	if (size)
		HASH_FIND(hh, memo->table, scanner->bytes + at, size, known);
	if (known) {
		scanner->at += size;
		*decoded = known->decoded;
		return 0;
	}
	status = scanner_value(scanner, &value, &(struct spent){ 0 });
	*decoded = status ? NULL : memo->decode(memo->context, value);
	json_object_put(value);
	/* Only if json-c took the same bytes. */
	if (!status && size && scanner->total == total && scanner->at == at + size &&
	    memo->bytes < MAX_MEMO_BYTES)
		remember(memo, scanner->bytes + at, size, *decoded);
	return status;
}

void memo_free(struct memo *memo)
{
	hash_free(memo->table, free);
}
