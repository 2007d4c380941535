/* Copies a recording to other symbols, so that it can outlive its own. */
#pragma once

#include "model/recording.h"

/* Initialises `copy`. Source files and recent events are left out. */
void recording_import(struct recording *copy, struct symbols *symbols,
		      const struct recording *from);
