/* Shortcuts for the few spellings that make up nearly all of a large recording. json-c's parser
 * takes a microsecond for each value, and still reads whatever these decline. The bytes must end in
 * a NUL, at the end of the value or later. */
#pragma once

#include <json-c/json_object.h>

#include "model/symbols.h"

/* A whole number, true, false, null, a text with no escapes, or a list of those on one line.
 * Returns its size, or 0 to decline. */
size_t plain_value(const char *bytes, struct json_object **value);

/* A frame of `size` bytes with only a name, a file and a line, as vmscope spells it; else NULL. */
const struct frame *plain_frame(struct symbols *symbols, const char *bytes, size_t size);
