/* Reads a large JSON file, gzipped or not, a value at a time. The caller steps through the outer
 * object and its arrays, and json-c parses what is in them, so memory does not grow with the file.
 */
#pragma once

#include <json-c/json_object.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/intern.h"

#define MAX_VALUE_ITEMS 200000 /* json-c takes up to a kilobyte for each */

struct scanner;

/* What some values that are in memory together have taken so far. */
struct spent {
	size_t bytes, items;
};

/* Values that recur, such as frames: `decode` sees each spelling once. With its functions and their
 * context, zeroed is empty. */
struct memo {
	const void *(*decode)(void *context, struct json_object *value);
	/* If set, it is tried first, on the bytes as they are; NULL leaves them to `decode`. It
	 * clears `*recurs` for a value that is not yet worth remembering. */
	const void *(*decode_plain)(void *context, const char *bytes, size_t size, bool *recurs);
	void *context;
	struct interner spellings; /* each followed by what it decodes to */
};

/* "-" is stdin. Every later error goes to `err` too. */
struct scanner *scanner_open(const char *path, struct error *err);
void scanner_close(struct scanner *scanner);

/* The next byte that is not white space, 0 at the end of the file, or a negative errno. */
int scanner_peek(struct scanner *scanner);

/* Consumes the next byte, which must be `wanted`. */
int scanner_expect(struct scanner *scanner, char wanted);

/* Inside an object or array that ends with `closer`, with `index` items read: 1 if there is
 * another, 0 once it is closed, or a negative errno. */
int scanner_next_item(struct scanner *scanner, char closer, size_t index);

/* The caller owns `*value`, which is NULL for null. */
int scanner_value(struct scanner *scanner, struct json_object **value, struct spent *spent);

/* Reads a value, and gives what the memo's function makes of it. */
int scanner_recurring(struct scanner *scanner, struct memo *memo, const void **decoded);
void memo_free(struct memo *memo);

int scanner_value_too_large(struct scanner *scanner);

/* The line that has been reached, from 1. */
size_t scanner_line(const struct scanner *scanner);
