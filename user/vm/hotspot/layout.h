/* Where a build of HotSpot keeps its fields. All of it is what the VM publishes, so a new release
 * needs no table. */
#pragma once

#include "bpf/vm/hotspot/abi.h"
#include "vm/instance.h"

struct hotspot_facts {
	struct hotspot_layout layout;
	/* For the loader alone. */
	uint64_t reason_names, flags, flag_count, oop_base, oop_shift; /* link-time addresses */
	uint64_t reason_count, flag_size, flag_name, flag_value;
};

/* Reads them from the process, or with NULL from the file. Returns NULL, or the names of a field
 * that the VM does not publish. */
const char *hotspot_read_facts(struct module *jvm, const struct process *proc,
			       struct hotspot_facts *facts);

/* Whether the VM is far enough in its start to have filled in its tables and settled its flags. */
bool hotspot_has_started(const struct vm *vm, const struct process *proc,
			 const struct hotspot_layout *layout);

/* Whether the layout finds the stub that calls Java, in the code cache of a VM that has started. */
bool hotspot_makes_sense(const struct instance *instance, const struct hotspot_layout *layout);

/* The first `size` bytes, at most four, of an -XX option. False if the VM has no such one. */
bool hotspot_read_flag(const struct instance *instance, const char *name, size_t size,
		       uint32_t *value);
