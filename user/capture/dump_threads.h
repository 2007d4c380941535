/* The rows of a dump for one process's threads. A thread that is off the CPU is read from outside.
 * One that runs cannot be, as a walk could join parts of two stacks: BPF samples it on its own CPU.
 */
#pragma once

#include "capture/options.h"
#include "capture/roster.h"
#include "model/dump.h"

/* `options` are those that the roster's instance was chosen with. */
void dump_threads(struct dump *dump, struct roster *roster, const struct capture_options *options);
