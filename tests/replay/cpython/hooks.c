#include "tests/replay/hooks.h"

#include "vm/cpython/cpython.h"

void replay_layout(const struct layout_table *table, void *config)
{
	cpython_read_layout(table, &((struct cpython_config *)config)->at);
}

void replay_restore(const struct layout_table *table, struct build *build,
		    struct instance *instance)
{
	struct cpython *python = build->facts = xcalloc(1, sizeof(*python));

	python->table = table;
	python->at = ((const struct cpython_config *)instance->plan->config)->at;
}
