/* Searches a process's heap, for the objects that its VM keeps no list of. */
#pragma once

#include "proc/process.h"

typedef void heap_visitor(void *context, uint64_t address, const uint64_t *words, size_t count);

/* Gives each run of anonymous memory that is resident: reading any other would make the kernel map
 * it. False if some was left out, past a limit of 8 GB. */
bool heap_scan(const struct process *proc, heap_visitor *visit, void *context);
