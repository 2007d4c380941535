/* What the keeper reads of its target in /proc. Unlike proc/process.h, it uses no heap. `folder` is
 * the descriptor of /proc/PID. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* How long its threads have run, and have waited for a CPU. Only the first few dozen are read. */
struct cpu_times {
	uint64_t running_ns, waiting_ns;
};

struct cpu_times vitals_cpu_times(int folder);

/* Changes when the set of its children does; 0 if it has none. */
uint64_t vitals_children_hash(int folder);

bool vitals_has_thread(int folder, pid_t tid);
