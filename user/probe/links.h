/* Attaches loaded programs to one process. A trap exists for exactly as long as its link's
 * descriptor does. */
#pragma once

#include "probe/probes.h"

/* Zeroed is empty. */
typedef VEC(int) link_list;

/* These add to the list; on failure the caller closes it. */
int links_add_sites(link_list *links, const struct probes *probes, const struct binary *bin,
		    const struct site *sites, size_t count, pid_t pid, struct error *err);

/* A CPU clock on each thread, which threads started later inherit and child processes do not. */
int links_add_clocks(link_list *links, const struct probes *probes, const char *program,
		     const struct process *proc, unsigned rate, struct error *err);

/* Empties the list and returns at once. The kernel takes tens of milliseconds over each link, so
 * other threads wait for that. */
void links_close(link_list *links);

/* The same, and gives a descriptor that is readable once they are all closed; or -1. */
int links_close_watched(link_list *links);

struct trap_cost {
	uint32_t trap_ns; /* a hit on an emulated instruction, with an empty program */
	uint32_t step_ns; /* what a single-stepped instruction adds */
};

/* Times hits of `calibrate` in this very process. The caller closes the links that this adds. */
int links_calibrate(link_list *links, struct probes *probes, struct trap_cost *cost,
		    struct error *err);
