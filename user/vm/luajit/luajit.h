/* What the files of LuaJIT's adapter share. */
#pragma once

#include "bpf/vm/luajit/abi.h"
#include "vm/lua/names.h"

/* Fills in all of the config that follows from a table. False if a row is missing. */
bool luajit_layout_fill(const struct layout_table *table, struct luajit_config *config);

/* Reads the VM's assembly, which needs no symbols: fills in the rest of the config, finds where the
 * exit handler calls lj_trace_exit(), and holds the layout against it. Returns NULL, or what it
 * could not find. Each CPU has its own, in arch/. */
const char *luajit_read_assembly(struct binary *bin, struct luajit_config *config,
				 uint64_t *exit_call);
