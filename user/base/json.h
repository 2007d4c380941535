/* Writes JSON a value at a time, so that a large document takes no memory. All of vmscope's JSON
 * comes from here. A `key` is NULL for an item of an array, and must need no escapes. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* Zeroed but for the first two has nothing written yet. */
struct json {
	FILE *out;   /* if NULL, all stays in `text` */
	bool pretty; /* a line for each value, indented */
	struct buffer text;
	unsigned depth;
	bool follows; /* the next value needs a comma */
	bool breaks;  /* and a new line */
};

/* The inline part is what a trace needs for each of its events. */
#define JSON_INLINE static inline __attribute__((always_inline))

void json_new_line(struct json *json);

/* Starts a value, which the caller appends to `text`. */
JSON_INLINE void json_start(struct json *json, const char *key)
{
	if (json->breaks || json->pretty)
		json_new_line(json);
	else if (json->follows)
		buffer_text(&json->text, ", ");
	json->follows = true;
	if (!key)
		return;
	buffer_text(&json->text, "\"");
	buffer_text(&json->text, key);
	buffer_text(&json->text, "\": ");
}

/* Puts the next value on a line of its own. */
JSON_INLINE void json_break(struct json *json)
{
	json->breaks = true;
}

/* `bracket` is '{' or '['. */
JSON_INLINE void json_open(struct json *json, const char *key, char bracket)
{
	json_start(json, key);
	buffer_bytes(&json->text, &bracket, 1);
	json->follows = false;
	json->depth++;
}

/* `bracket` is '}' or ']'. The last one ends the line, and passes all on to `out`. */
void json_close(struct json *json, char bracket);

JSON_INLINE void json_null(struct json *json, const char *key)
{
	json_start(json, key);
	buffer_text(&json->text, "null");
}

JSON_INLINE void json_whole(struct json *json, const char *key, uint64_t value)
{
	json_start(json, key);
	buffer_number(&json->text, value, 10, 1);
}

JSON_INLINE void json_whole_or_null(struct json *json, const char *key, uint64_t value, bool known)
{
	if (known)
		json_whole(json, key, value);
	else
		json_null(json, key);
}

JSON_INLINE void json_flag(struct json *json, const char *key, bool value)
{
	json_start(json, key);
	buffer_text(&json->text, value ? "true" : "false");
}

/* To a billionth. It must be finite. */
void json_real_or_null(struct json *json, const char *key, double value, bool known);

/* `text` is valid UTF-8, or NULL for null. */
void json_text(struct json *json, const char *key, const char *text);

/* The same for bytes from outside, which need not be UTF-8. */
void json_bytes(struct json *json, const char *key, const char *bytes, size_t size);

/* A count under a name that is known only at run time, and may hold anything. */
void json_named_whole(struct json *json, const char *name, uint64_t value);

/* Appends a text as a JSON string, or null. */
void json_quote(struct buffer *buffer, const char *text);
