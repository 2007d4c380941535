/* What the samplers need that HotSpot does not publish, and only its symbols tell. */
#pragma once

#include "vm/hotspot/layout.h"

/* Fills in the heap's lock and the way into virtual threads' chunks, as far as it can. */
void hotspot_find_unpublished(const struct vm *vm, struct hotspot_config *config);
