/* `vmscope info` on several processes: a line for each. */
#pragma once

#include <stdio.h>

#include "capture/inventory.h"

void info_list_text(FILE *out, const struct inventory *inventory);
void info_list_json(FILE *out, const struct inventory *inventory);
