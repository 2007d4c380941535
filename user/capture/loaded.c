#include "capture/loaded.h"

static struct lent *lent_of(struct loaded *loaded)
{
	return (struct lent *)loaded;
}

static const void *element(struct loaded *loaded, const char *map, size_t index)
{
	return probes_element(lent_of(loaded)->probes, map, index);
}

static void each_entry(struct loaded *loaded, const char *map,
		       bool (*visit)(void *context, const void *key, const void *value),
		       void *context)
{
	probes_each_entry(lent_of(loaded)->probes, map, visit, context);
}

static int run(struct loaded *loaded, const char *program, uint64_t argument)
{
	return probes_run(lent_of(loaded)->probes, program, argument);
}

static void consume(struct loaded *loaded)
{
	probes_consume(lent_of(loaded)->probes);
}

static void hold(struct loaded *loaded, const struct site *site)
{
	struct lent *lent = lent_of(loaded);
	struct error ignored;

	if (site && !lent->held) {
		lent->held = links_new(lent->probes);
		links_add(lent->held, lent->instance->vm.module->binary, site, 1, &ignored);
	}
	if (site && !links_are_open(lent->held))
		links_open(lent->held, lent->instance->proc->pid);
	else if (!site && lent->held)
		links_close(lent->held);
}

void lent_init(struct lent *lent, struct probes *probes, const struct instance *instance)
{
	*lent = (struct lent){ { element, each_entry, run, consume, hold },
			       probes,
			       .instance = instance };
}

void lent_free(struct lent *lent)
{
	links_free(lent->held);
}
