/* What a VM's tests/replay/VM/hooks.c may define. A snapshot has no binary to inspect, so these do
 * again what the adapter does without one. */
#pragma once

#include "vm/adapter.h"
#include "vm/layout.h"

/* Fills in the members of a zeroed config that follow from the table. The snapshot leaves those
 * out, so that it tests today's table. */
void replay_layout(const struct layout_table *table, void *config);

/* Makes the build's `facts` and the instance's `state`, as far as describe() and line() need them.
 * The plan and the instance have their config; `table` is NULL if the build has none. The adapter
 * frees both. */
void replay_restore(const struct layout_table *table, struct build *build,
		    struct instance *instance);
