/* Paths cut to the tail that tells a file from every other that has been seen. */
#pragma once

#include "model/symbols.h"

/* `frame` with such a tail for its file. The result is not interned. */
struct frame frame_with_short_path(const struct symbols *symbols, const struct frame *frame);
