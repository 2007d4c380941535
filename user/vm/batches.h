/* For a VM that keeps events in its own memory and hands them over in batches. BPF sees a batch
 * only when it fills, so the adapter reads the rest itself, and works with the loaded programs. */
#pragma once

#include "vm/instance.h"

/* An instance's loaded programs and their maps. See probe/probes.h for each function. */
struct loaded {
	const void *(*element)(struct loaded *loaded, const char *map, size_t index);
	void (*each_entry)(struct loaded *loaded, const char *map,
			   bool (*visit)(void *context, const void *key, const void *value),
			   void *context);
	int (*run)(struct loaded *loaded, const char *program, uint64_t argument);
	void (*consume)(struct loaded *loaded);
	/* Keeps a probe on one more site, always the same, outside the governor's windows; NULL
	 * removes it. */
	void (*hold)(struct loaded *loaded, const struct site *site);
};

struct batches {
	/* The programs are loaded, and not attached yet. Both pointers outlive the instance's use.
	 */
	void (*begin)(struct instance *instance, struct loaded *loaded, struct symbols *symbols);
	/* Takes a RECORD_NAMES. */
	void (*record)(struct instance *instance, const void *record, size_t size);
	/* The VM numbers its functions itself, from 1. NULL if that one is not known. */
	const struct frame *(*function)(struct instance *instance, uint32_t number);
	size_t (*function_count)(const struct instance *instance);
	/* Brings the maps up to date with the partial batches, and adds to `rec` what the VM has
	 * counted itself. False if the VM has ended with batches that were never seen. */
	bool (*flush)(struct instance *instance, struct recording *rec, bool last);
	/* The maps are about to be read. */
	void (*settle)(struct instance *instance, struct recording *rec);
};

/* NULL if the instance's VM has none. */
const struct batches *instance_batches(const struct instance *instance);
