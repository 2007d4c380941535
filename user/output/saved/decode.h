/* Turns the JSON values of a saved recording back into the model: the inverse of
 * formats/json.c. */
#pragma once

#include <json-c/json_object.h>

#include "model/recording.h"

/* The first value that makes no sense sets `problem`; decoding goes on as if it were null. */
struct decoder {
	struct recording *rec;
	char problem[160];
	VEC(const struct frame *) stack; /* of the row being read, innermost first */
};

/* Whether `key` names one of the long arrays, whose items go to decode_item(). */
bool is_row_list(const char *key);

/* A row's "stack" is not in `item`: each of its frames has been pushed on the decoder's. */
void decode_item(struct decoder *decoder, const char *list, struct json_object *item);

const struct frame *decode_frame(struct decoder *decoder, struct json_object *frame);

/* Everything but those arrays, which `head` holds as empty ones. It comes last. */
void decode_head(struct decoder *decoder, struct json_object *head);
