/* The plan for `exits`: HotSpot's uncommon traps, and frames whose code was invalidated. */
#pragma once

#include "vm/plan.h"

/* Adds the sites, reasons and opcodes to a plan that has its config. */
int hotspot_add_exits(struct plan *plan, const struct vm *vm, struct error *err);
