/* The plan for `exits`: the deoptimisations of V8's optimising compilers. */
#pragma once

#include "vm/instance.h"

/* Adds the site and the reasons to a plan that has its config. */
int v8_add_exits(struct plan *plan, const struct vm *vm, struct error *err);

/* The link-time address of the flag that turns each of them on; 0 if the build lacks it. */
struct v8_compilers {
	uint64_t enabled[2];
};

struct v8_compilers v8_find_compilers(struct binary *bin);

/* Sets or clears the instance's silence. */
void v8_watch_compilers(struct instance *instance, const struct v8_compilers *compilers);
