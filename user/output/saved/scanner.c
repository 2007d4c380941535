#include "output/saved/scanner.h"

#include <errno.h>
#include <fcntl.h>
#include <json-c/json_tokener.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/mem.h"
#include "output/saved/plain.h"
#include "output/text/progress.h"

#define MAX_FOREIGN_MB 1024 /* once unpacked */
#define OWN_START "{\"format\": "
#define MAX_MEMO_BYTES (256 << 20)
#define MAX_VALUE_MB 16
#define BUFFER_BYTES (256 << 10)
#define QUIET_SECONDS 0.3 /* before progress is shown */
#define MAX_NESTING 16
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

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

	if (seconds >= QUIET_SECONDS && read > 0 && read <= size)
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

static int peek_past_blanks(struct scanner *scanner)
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

/* The NUL after the last byte stops both tests. */
static inline int peek(struct scanner *scanner)
{
	const unsigned char *at = (unsigned char *)scanner->bytes + scanner->at;

	if (*at == ' ') {
		scanner->at++;
		at++;
	}
	return *at > ' ' ? *at : peek_past_blanks(scanner);
}

int scanner_peek(struct scanner *scanner)
{
	return peek(scanner);
}

static int unexpected(struct scanner *scanner, int byte, char wanted)
{
	char why[] = "expected '?'";

	if (byte <= 0)
		return byte ?: cut_short(scanner);
	*strchr(why, '?') = wanted;
	return not_json(scanner, why);
}

int scanner_expect(struct scanner *scanner, char wanted)
{
	int byte = peek(scanner);

	if (byte != wanted)
		return unexpected(scanner, byte, wanted);
	scanner->at++;
	return 0;
}

int scanner_next_item(struct scanner *scanner, char closer, size_t index)
{
	int byte = peek(scanner);

	if (byte < 0)
		return byte;
	if (byte != closer && index && byte != ',')
		return unexpected(scanner, byte, ',');
	scanner->at += byte == closer || index;
	return byte != closer;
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
	int status = peek(scanner);
	size_t size;

	*value = NULL;
	scanner->idle = 0;
	if (status > 0 && spent->bytes < BUFFER_BYTES &&
	    (size = plain_value(scanner->bytes + scanner->at, value))) {
		spent->bytes += size;
		spent->items += consume(scanner, size);
		return 0;
	}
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
	return end ? end + 1 - start : 0;
}

static void remember(struct memo *memo, const char *bytes, size_t size, const void *decoded)
{
	char *entry;

	if (memo->spellings.bytes >= MAX_MEMO_BYTES || memchr(bytes, '\n', size))
		return;
	entry = intern_entry(&memo->spellings, bytes, size, size + sizeof(decoded));
	memcpy(entry + size, &decoded, sizeof(decoded));
}

static int read_new(struct scanner *scanner, struct memo *memo, size_t size, const void **decoded)
{
	size_t at = scanner->at, total = scanner->total;
	struct json_object *value;
	bool recurs = true;
	int status = 0;

	*decoded = size && memo->decode_plain
			   ? memo->decode_plain(memo->context, scanner->bytes + at, size, &recurs)
			   : NULL;
	if (*decoded) {
		scanner->at += size;
	} else {
		status = scanner_value(scanner, &value, &(struct spent){ 0 });
		*decoded = status ? NULL : memo->decode(memo->context, value);
		json_object_put(value);
	}
	/* Only if json-c took the same bytes. */
	if (!status && recurs && size && scanner->total == total && scanner->at == at + size)
		remember(memo, scanner->bytes + at, size, *decoded);
	return status;
}

int scanner_recurring(struct scanner *scanner, struct memo *memo, const void **decoded)
{
	int status = peek(scanner);
	size_t size = status > 0 ? flat_size(scanner) : 0;
	const char *known =
		size ? interner_find(&memo->spellings, scanner->bytes + scanner->at, size) : NULL;

	if (!known)
		return status < 0 ? status : read_new(scanner, memo, size, decoded);
	scanner->at += size;
	memcpy(decoded, known + size, sizeof(*decoded));
	return 0;
}

void memo_free(struct memo *memo)
{
	interner_free(&memo->spellings);
}
