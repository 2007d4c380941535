/* Lends a tracee's programs and maps to its adapter, whose layer cannot see probe/. */
#pragma once

#include "probe/links.h"
#include "vm/batches.h"

struct lent {
	struct loaded loaded;
	struct probes *probes;
	const struct instance *instance;
	struct links *held; /* NULL until the first hold */
};

void lent_init(struct lent *lent, struct probes *probes, const struct instance *instance);
void lent_free(struct lent *lent);
