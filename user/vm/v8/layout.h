/* Where a build of V8 keeps its fields: what it publishes for debuggers in its v8dbg_* exports, and
 * what follows from that. A new release needs no table. */
#pragma once

#include "bpf/vm/v8/abi.h"
#include "vm/build.h"

int v8_read_layout(const struct vm *vm, struct v8_layout *layout, struct error *err);
