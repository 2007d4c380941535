/* Reads the source files that a process's frames name, as that process would; after its end too. */
#pragma once

#include "capture/options.h"

/* Zeroed is empty. */
struct sources {
	struct process_root root;
	char *folder; /* its working one; NULL until it has been looked at */
	double started;
	VEC(struct source_file) read; /* `path` is NULL for one that could not be */
	size_t used_bytes;
};

/* Takes note of its root, its user and its folder, if it still runs. */
void sources_look(struct sources *sources, const struct process *proc);

/* Adds those of `rec`'s rows to it. */
void sources_collect(struct sources *sources, enum source_use use, struct recording *rec);
void sources_free(struct sources *sources);
