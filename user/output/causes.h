/* The causes of losses and cuts, in a reader's words. */
#pragma once

#include "model/recording.h"

/* "12 samples: the outer frames could not be read", to be freed. */
char *say_cause(const struct recording *rec, const struct cause *cause);
