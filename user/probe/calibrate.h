/* What a trap and a clock's tick cost on this machine. BPF sees neither, so the tracer times some
 * of its own. */
#pragma once

#include "probe/links.h"

struct trap_cost {
	uint32_t trap_ns; /* a hit on an emulated instruction, with an empty program */
	uint32_t step_ns; /* what a single-stepped instruction adds */
};

/* Adds two sites in vmscope's own code, and gives the file that must stay open for them. */
struct binary *calibrate_add_sites(struct links *links, struct error *err);

/* Opens those links on the calling process, times them and closes them. It may run aside. */
int calibrate_traps(struct links *links, struct trap_cost *cost);

/* The nanoseconds of a tick that runs no program, or a negative errno. It is measured once, so
 * that all of a run's processes are sampled at one rate. */
int calibrate_tick(void);
