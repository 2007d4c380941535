/* Reads the shadow stacks' maps into rows: calls and times by function, and by call path. */
#pragma once

#include "capture/names.h"
#include "probe/probes.h"

struct path_entry;

struct calls {
	struct names *names;
	const struct settings *settings;
	VEC(struct function_stats) reported; /* by function number */
	VEC(__u64) resumed;		     /* the same */
	struct path_entry *paths;
};

/* Adds what is new to `rec`. Frames that are still open count up to their thread's last event or,
 * if `until` is not 0, up to then. `until` is in the events' unit, as `ns_per_unit` converts. */
void calls_drain(struct calls *calls, struct probes *probes, struct recording *rec,
		 double ns_per_unit, uint64_t until);

void calls_free(struct calls *calls);
