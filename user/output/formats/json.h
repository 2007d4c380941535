/* What other formats and the reader need of the saved recording. */
#pragma once

#include "base/json.h"
#include "model/recording.h"

/* The `format` key of a saved recording. */
#define RECORDING_FORMAT 1

/* Writes a recording's members into an open object. With `lines`, each row gets one. */
void json_recording(struct json *json, const struct recording *rec, bool lines);

/* A frame's members: its name under `key`, its file, its line, and any variant. NULL has nulls. */
void json_frame(struct json *json, const char *key, const struct frame *frame);

/* The members `stack` and `first_lines`. */
void json_stack(struct json *json, const struct stack *innermost);
