#include "base/json.h"

#include "base/text.h"

#define FLUSH_BYTES (64 << 10)

static void indent(struct json *json)
{
	buffer_text(&json->text, "\n");
	for (unsigned level = 0; json->pretty && level < json->depth; level++)
		buffer_text(&json->text, "  ");
}

void json_new_line(struct json *json)
{
	if (json->follows)
		buffer_text(&json->text, ",");
	if (json->depth)
		indent(json);
	json->breaks = false;
}

void json_close(struct json *json, char bracket)
{
	json->depth--;
	if (json->pretty && json->follows)
		indent(json);
	buffer_bytes(&json->text, &bracket, 1);
	json->follows = json->depth;
	json->breaks = false;
	if (!json->depth)
		buffer_text(&json->text, "\n");
	if (!json->out || (json->depth && json->text.count < FLUSH_BYTES))
		return;
	fwrite(json->text.items, 1, json->text.count, json->out);
	json->text.count = 0;
	if (!json->depth) {
		free(json->text.items);
		json->text = (struct buffer){ 0 };
	}
}

void json_real_or_null(struct json *json, const char *key, double value, bool known)
{
	char *digits = known ? xasprintf("%.9f", value) : NULL;

	json_start(json, key);
	buffer_text(&json->text, digits ?: "null");
	free(digits);
}

static void put_escape(struct buffer *buffer, char byte)
{
	static const char bytes[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
	const char *known = strchr(bytes, byte);

	buffer_text(buffer, known ? "\\" : "\\u");
	if (known)
		buffer_bytes(buffer, &letters[known - bytes], 1);
	else
		buffer_number(buffer, byte, 16, 4);
}

void json_quote(struct buffer *buffer, const char *text)
{
	if (!text) {
		buffer_text(buffer, "null");
		return;
	}
	buffer_text(buffer, "\"");
	while (*text) {
		const char *end = text;

		while ((unsigned char)*end >= ' ' && *end != '"' && *end != '\\')
			end++;
		buffer_bytes(buffer, text, end - text);
		text = end;
		if (*text)
			put_escape(buffer, *text++);
	}
	buffer_text(buffer, "\"");
}

void json_text(struct json *json, const char *key, const char *text)
{
	json_start(json, key);
	json_quote(&json->text, text);
}

void json_bytes(struct json *json, const char *key, const char *bytes, size_t size)
{
	char *text = bytes ? text_from_bytes(bytes, size) : NULL;

	json_text(json, key, text);
	free(text);
}

void json_named_whole(struct json *json, const char *name, uint64_t value)
{
	json_text(json, NULL, name);
	buffer_text(&json->text, ": ");
	buffer_number(&json->text, value, 10, 1);
}
