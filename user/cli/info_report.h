/* Writes what `vmscope info` has found (docs/info.md). */
#pragma once

#include <stdio.h>

#include "capture/survey.h"

void info_write_json(FILE *out, const struct findings *findings);
void info_write_text(FILE *out, const struct findings *findings, bool each_probe);
