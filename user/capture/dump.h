/* Reads the stack of every thread of a process, which goes on running meanwhile. */
#pragma once

#include "capture/options.h"
#include "model/dump.h"

/* Adds the rows of the options' PIDs, with --children their descendants, or of their cgroup. */
int dump_take(struct dump *dump, const struct capture_options *options, struct error *err);
