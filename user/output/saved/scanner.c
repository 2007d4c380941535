#include "output/saved/scanner.h"

#include <errno.h>
#include <fcntl.h>
#include <json-c/json_tokener.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/mem.h"

#define MAX_FILE_MB 1024 /* once unpacked */
#define MAX_VALUE_MB 16
#define MAX_VALUE_ITEMS 200000 /* json-c takes up to a kilobyte for each */
#define MAX_NESTING 16
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct scanner {
	const char *path;
	struct error *err;
	gzFile file;
	struct json_tokener *tokener;
	size_t line, total, at, size;
	char bytes[64 << 10];
};

static int too_large(const char *path, struct error *err)
{
	return fail_hint(err, -EFBIG, "record for less time, or with a smaller --depth",
			 "%s is too large: a recording may have %d MB, unpacked", path,
			 MAX_FILE_MB);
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
		error_set(err, "cannot read %s: %s", path, strerror(errno));
		return NULL;
	}
	if (!fstat(fd, &status) && status.st_size > (off_t)MAX_FILE_MB << 20) {
		too_large(path, err);
		close(fd);
		return NULL;
	}
	scanner = xcalloc(1, sizeof(*scanner));
	scanner->path = path;
	scanner->err = err;
	scanner->line = 1;
	scanner->file = gzdopen(fd, "rb");
	/* Not strict: json-c 0.18 would then refuse every character outside ASCII. */
	scanner->tokener = json_tokener_new_ex(MAX_NESTING);
	return scanner;
}

void scanner_close(struct scanner *scanner)
{
	gzclose(scanner->file);
	json_tokener_free(scanner->tokener);
	free(scanner);
}

size_t scanner_line(const struct scanner *scanner)
{
	return scanner->line;
}

/* 1 if there are bytes to read, 0 at the end of the file, or a negative errno. */
static int fill(struct scanner *scanner)
{
	int size, status;

	if (scanner->at < scanner->size)
		return 1;
	size = gzread(scanner->file, scanner->bytes, sizeof(scanner->bytes));
	gzerror(scanner->file, &status);
	if (size < 0)
		return fail(scanner->err, -EIO, "cannot read %s: %s", scanner->path,
			    status == Z_ERRNO ? strerror(errno) : "its gzip data is damaged");
	if (!size)
		return status == Z_BUF_ERROR ? cut_short(scanner) : 0;
	scanner->at =
		!scanner->total && size > 3 && !memcmp(scanner->bytes, BYTE_ORDER_MARK, 3) ? 3 : 0;
	scanner->size = size;
	scanner->total += size;
	return scanner->total > (size_t)MAX_FILE_MB << 20 ? too_large(scanner->path, scanner->err)
							  : 1;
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

int scanner_value(struct scanner *scanner, struct json_object **value)
{
	enum json_tokener_error error = json_tokener_continue;
	size_t size = 0, items = 0;
	int status = scanner_peek(scanner);

	*value = NULL;
	json_tokener_reset(scanner->tokener);
	while (error == json_tokener_continue) {
		if (size > (size_t)MAX_VALUE_MB << 20 || items > MAX_VALUE_ITEMS)
			return fail(scanner->err, -EFBIG,
				    "%s, line %zu: a value is too large: one may have %d MB and %d "
				    "items",
				    scanner->path, scanner->line, MAX_VALUE_MB, MAX_VALUE_ITEMS);
		if (status <= 0 || (status = fill(scanner)) <= 0)
			return status ?: cut_short(scanner);
		*value = json_tokener_parse_ex(scanner->tokener, scanner->bytes + scanner->at,
					       scanner->size - scanner->at);
		error = json_tokener_get_error(scanner->tokener);
		size += json_tokener_get_parse_end(scanner->tokener);
		items += consume(scanner, json_tokener_get_parse_end(scanner->tokener));
	}
	if (error == json_tokener_error_depth)
		return fail(scanner->err, -EINVAL,
			    "%s, line %zu: nested too deeply: the limit is %d levels",
			    scanner->path, scanner->line, MAX_NESTING);
	return error == json_tokener_success ? 0
					     : not_json(scanner, json_tokener_error_desc(error));
}
