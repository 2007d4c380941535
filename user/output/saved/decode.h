/* Turns the JSON values of a saved recording back into the model: the inverse of json.c. */
#pragma once

#include <json-c/json_object.h>

#include "model/recording.h"

/* The first value that makes no sense sets `problem`; decoding goes on as if it were null. */
struct decoder {
	struct recording *rec;
	char problem[160];
};

/* Whether `key` names one of the long arrays, whose items go to decode_item(). */
bool is_row_list(const char *key);
void decode_item(struct decoder *decoder, const char *list, struct json_object *item);

/* Everything but those arrays, which `head` holds as empty ones. It comes last. */
void decode_head(struct decoder *decoder, struct json_object *head);
