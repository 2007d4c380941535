/* Where HotSpot 17 keeps its fields. The VM publishes that in gHotSpotVMStructs and
 * gHotSpotVMTypes, but fills those in only as it starts. */
#pragma once

#include "bpf/vm/hotspot/abi.h"
#include "proc/target.h"

/* The layout of a default build, for a VM that has not started. */
struct hotspot_layout hotspot_usual_layout(void);

/* What a running VM publishes. False, with `layout` unchanged, if its tables lack a field or are
 * not ready. */
bool hotspot_read_layout(struct module *jvm, const struct process *proc,
			 struct hotspot_layout *layout);
