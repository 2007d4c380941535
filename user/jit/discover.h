/* Finds the jitdump files and perf maps that a process writes. */
#pragma once

#include "proc/maps.h"

/* Takes over `fd`. If that is negative the file is there but was refused, and `why` says so. */
typedef void jit_file_visitor(const char *path, int fd, const struct error *why, void *context);

/* A file may be visited more than once. */
void jit_files_each(const struct process *proc, const mapping_list *maps, jit_file_visitor *visit,
		    void *context);
