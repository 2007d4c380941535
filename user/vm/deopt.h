/* What the adapters of optimising JITs have in common, to report deoptimisations. */
#pragma once

#include "arch/insn.h"
#include "vm/plan.h"

/* The reason of a frame whose code was thrown away while it waited for a call to return. */
#define LAZY_REASON "code invalidated (lazy)"

/* The code around an address that can have come from the same source file. */
struct extent deopt_nearby(struct binary *bin, uint64_t address);

/* Appends the direct calls of a function from that code. A search of all takes too long. */
void deopt_nearby_calls(struct binary *bin, uint64_t function, address_list *calls);

int deopt_refuse_unfound(const struct vm *vm, const char *what, struct error *err);

/* Takes the plan's reasons from an array of C strings, as far as it is one, up to `count`. */
void deopt_read_reasons(struct plan *plan, struct binary *bin, uint64_t table, size_t count);

/* Adds a reason that the VM has no name for, and returns its number. */
uint32_t deopt_add_reason(struct plan *plan, const char *name);
