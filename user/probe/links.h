/* Attaches loaded programs to the sites of one process. A trap exists for exactly as long as its
 * link does. All that allocates is done first, so that opening and closing may run aside. */
#pragma once

#include "probe/probes.h"

struct links;

struct links *links_new(const struct probes *probes);

/* `bin` must stay open for as long as the links are to be opened. */
int links_add(struct links *links, const struct binary *bin, const struct site *sites, size_t count,
	      struct error *err);

/* Closes them, and waits until they are gone. */
void links_free(struct links *links);

/* 0, or a negative errno for links_explain(), and then they are closed. */
int links_open(struct links *links, pid_t pid);
int links_explain(int code, pid_t pid, struct error *err);
bool links_are_open(const struct links *links);

/* Returns at once, though the kernel takes tens of milliseconds over each link. */
void links_close(struct links *links);

/* Whether the kernel has finished with all that were closed; with `wait`, it will have. */
bool links_are_gone(struct links *links, bool wait);
