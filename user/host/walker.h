/* A VM's walk.h, compiled for the host. BPF can read only the memory of the thread that it
 * interrupts, so this is what walks the threads that are not running. */
#pragma once

#include <stddef.h>

#include "bpf/abi.h"
#include "bpf/thread_abi.h"

struct walk_setup {
	const void *config;
	size_t config_size;
	const struct settings *settings;
	__u32 generation, first_region;
};

struct walker {
	const char *object; /* as a plan names it */
	/* Runs in `host`. The result lasts until the next walk. */
	const struct stack_record *(*walk)(const struct walk_setup *setup,
					   const struct thread_ref *thread);
	/* The address of the VM's own record of the thread, or 0. */
	__u64 (*find_state)(const struct walk_setup *setup, const struct thread_ref *thread);
};

/* NULL if the object has none. */
const struct walker *walker_find(const char *object);
