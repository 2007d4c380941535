/* What the samplers need that HotSpot does not publish. */
#pragma once

#include "vm/hotspot/layout.h"

/* Fills in the heap's lock and, if it has symbols, the way into virtual threads' chunks. */
void hotspot_find_unpublished(const struct vm *vm, struct hotspot_config *config);
