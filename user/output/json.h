/* What the JSON formats and the reader share. Documents are written piece by piece, so that a
 * large one takes no memory; json-c quotes the strings. */
#pragma once

#include <stdio.h>

/* The `format` key of a saved recording. */
#define RECORDING_FORMAT 1

/* Writes `before` as it is, then `text` as a JSON string, or null. */
void put_json_text(FILE *out, const char *before, const char *text);
