/* What HotSpot publishes for debuggers in gHotSpotVMStructs, gHotSpotVMTypes and
 * gHotSpotVMIntConstants, as a layout table: "Type.field" is an offset or a static field's
 * link-time address, "sizeof(Type)" a size, and a constant has its own name. */
#pragma once

#include "proc/target.h"
#include "vm/layout.h"

/* From the process, or with NULL from the file. What cannot be read is left out. */
struct layout_table hotspot_read_published(struct module *jvm, const struct process *proc);
void hotspot_free_published(struct layout_table *table);
