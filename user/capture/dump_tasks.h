/* The rows of a dump for one process's suspended tasks. */
#pragma once

#include "capture/roster.h"
#include "model/dump.h"

/* The rows from `first` on are those of the roster's threads. */
void dump_tasks(struct dump *dump, size_t first, struct roster *roster);
