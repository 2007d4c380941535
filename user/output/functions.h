/* What makes two frames the same function: its name, file and variant, and the line of its
 * definition. Every format goes by this. */
#pragma once

#include "model/recording.h"
#include "output/numbering.h"

/* The function that a frame of `rec` is in. Its `line` is that of the definition, or 0. */
const struct frame *function_of(const struct recording *rec, const struct frame *frame);

/* For a format that has only a name for each function: an array of different names, interned, to be
 * freed. A name that several share gets what tells them apart: "run (a.py)", "<lambda> (a.py:7)".
 * `spell` makes a text fit for the format; its result is freed. */
const char **functions_name(const struct numbering *functions, struct symbols *symbols,
			    char *(*spell)(const char *text));

/* Gives the functions of `rec` the lines of definition that they have in `model`, which may be
 * `rec` itself. An edit between two runs moves those lines, and old recordings have none. */
void functions_align(struct recording *rec, const struct recording *model);
