/* For an adapter whose VM can also be sampled by its frame pointers. */
#pragma once

#include "vm/adapter.h"

/* A `fit` that leaves `stacks` to the native adapter where the user has asked for machine code: the
 * VM writes a jitdump or perf map, or one was given. */
enum fit native_defer(const struct vm *vm, const struct request *request, struct error *err);

/* For its `attach`: says how to ask for that, if the VM keeps its frame pointers. */
void native_mention(struct instance *instance);
