#include "output/saved/plain.h"

#include <string.h>

#define MOST_DIGITS 9 /* so that it fits a line's number */
#define MOST_ITEMS 4096

static inline bool take(const char **at, const char *text)
{
	bool is_there = !strncmp(*at, text, strlen(text));

	*at += is_there ? strlen(text) : 0;
	return is_there;
}

static bool take_whole(const char **at, uint32_t *number)
{
	const char *start = *at;

	for (*number = 0; **at >= '0' && **at <= '9' && *at - start < MOST_DIGITS; ++*at)
		*number = *number * 10 + (**at - '0');
	return *at > start && (*start != '0' || *at == start + 1);
}

/* Its bytes are those from `*start` up to the one before `*at`. */
static bool take_text(const char **at, const char **start)
{
	if (!take(at, "\""))
		return false;
	for (*start = *at; (unsigned char)**at >= ' ' && **at != '"' && **at != '\\';)
		++*at;
	return take(at, "\"");
}

static bool take_scalar(const char **at, struct json_object **value)
{
	const char *start = NULL, *first = *at;
	uint32_t number = 0;
	bool is_taken = *first == '"'	? take_text(at, &start)
			: *first <= '9' ? take_whole(at, &number)
					: take(at, "false") || take(at, "true") || take(at, "null");

	if (!is_taken || (**at != ',' && **at != '}' && **at != ']'))
		return false;
	*value = start		 ? json_object_new_string_len(start, (int)(*at - 1 - start))
		 : *first <= '9' ? json_object_new_int64(number)
		 : *first == 'n' ? NULL
				 : json_object_new_boolean(*first == 't');
	return true;
}

size_t plain_value(const char *bytes, struct json_object **value)
{
	const char *at = bytes;
	struct json_object *list, *item;

	if (!take(&at, "["))
		return take_scalar(&at, value) ? at - bytes : 0;
	list = json_object_new_array();
	for (int i = 0; i < MOST_ITEMS && (!i || take(&at, ", ")) && take_scalar(&at, &item); i++) {
		json_object_array_add(list, item);
		if (take(&at, "]")) {
			*value = list;
			return at - bytes;
		}
	}
	json_object_put(list);
	return 0;
}

const struct frame *plain_frame(struct symbols *symbols, const char *bytes, size_t size)
{
	const char *at = bytes, *name, *name_end, *file, *file_end;
	uint32_t line;

	if (!take(&at, "{\"name\": ") || !take_text(&at, &name))
		return NULL;
	name_end = at - 1;
	if (!take(&at, ", \"file\": ") || !take_text(&at, &file))
		return NULL;
	file_end = at - 1;
	if (!take(&at, ", \"line\": ") || !take_whole(&at, &line) || !take(&at, "}") ||
	    at != bytes + size)
		return NULL;
	return symbols_frame_at(
		symbols,
		&(struct frame){ .name = symbols_bytes(symbols, name, name_end - name),
				 .file = symbols_bytes(symbols, file, file_end - file) },
		line, 0);
}
