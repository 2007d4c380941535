/* Decodes what bpf/vm/hotspot/programs.bpf.c sends of a method: the plan's `describe` and `line`.
 */
#pragma once

#include "vm/adapter.h"

/* Takes out what the VM numbers anew in each run: "Shop$$Lambda$7/0x7f00c0" becomes
 * "Shop$$Lambda". */
void hotspot_drop_serials(char *name);

const struct frame *hotspot_describe(struct plan *plan, const struct raw_code *code,
				     const struct process *proc, struct symbols *symbols);

/* The line at a bytecode index, or 0 if the class was compiled without lines. */
uint32_t hotspot_line(struct plan *plan, const struct raw_code *code, uint32_t index);
