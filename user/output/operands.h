/* Says, for each hot line of side exits, what its instruction met. It guesses no cause. */
#pragma once

#include "output/table.h"

/* It has no columns if no row has operands. */
struct table operands_table(const struct recording *rec, size_t limit);
