#include "jit/symbolizer.h"

#include "jit/modules.h"

struct symbolizer {
	const struct process *proc;
	struct modules *modules;
};

struct symbolizer *symbolizer_open(const struct process *proc, const char *jit_file,
				   struct error *err)
{
	struct symbolizer *symbolizer = xcalloc(1, sizeof(*symbolizer));

	(void)jit_file, (void)err;
	symbolizer->proc = proc;
	symbolizer->modules = modules_new();
	symbolizer_refresh(symbolizer);
	return symbolizer;
}

void symbolizer_close(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	modules_free(symbolizer->modules);
	free(symbolizer);
}

void symbolizer_refresh(struct symbolizer *symbolizer)
{
	mapping_list maps = { 0 };

	if (!mappings_read(symbolizer->proc, &maps) && maps.count)
		modules_update(symbolizer->modules, symbolizer->proc, &maps);
	mappings_free(&maps);
}

bool symbolizer_lookup(struct symbolizer *symbolizer, uint64_t address, uint64_t time_ns,
		       struct native_symbol *found)
{
	return modules_lookup(symbolizer->modules, address, time_ns, found);
}

void symbolizer_each_warning(const struct symbolizer *symbolizer,
			     void (*visit)(const char *sentence, void *), void *context)
{
	(void)symbolizer, (void)visit, (void)context;
}
