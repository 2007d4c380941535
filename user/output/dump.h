/* Writes a dump. */
#pragma once

#include <stdio.h>

#include "model/dump.h"

/* For a person: threads that are at the same place, in the same state, are shown together. */
void dump_write_text(FILE *out, const struct dump *dump);
void dump_write_json(FILE *out, const struct dump *dump);
