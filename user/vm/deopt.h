/* What the adapters of V8 and HotSpot have in common. */
#pragma once

#include "vm/adapter.h"

/* The reason of a frame whose code was thrown away while it waited for a call to return. */
#define LAZY_REASON "code invalidated (lazy)"

/* Fills in `found[i]` for each of `names`, in one pass over a large symbol table. Those that the
 * binary lacks stay zero. */
void deopt_find_symbols(struct binary *bin, const char *const *names, struct symbol *found,
			size_t count);

int deopt_refuse_stripped(const struct plan *plan, const char *symbol, struct error *err);

/* Takes the plan's reasons from the VM's array of C strings. */
int deopt_read_reasons(struct plan *plan, const struct symbol *table, struct error *err);

/* Adds a reason that the VM has no name for, and returns its number. */
uint32_t deopt_add_reason(struct plan *plan, const char *name);
