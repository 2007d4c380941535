/* What each key does in `top`. */
#pragma once

#include "top/views.h"

/* Obeys all that has been typed. */
void keys_read(struct top *top);
