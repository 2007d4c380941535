/* What the files of Lua's adapter share. */
#pragma once

#include "bpf/vm/lua/abi.h"
#include "vm/lua/names.h"

/* Fills in all of the config that follows from a table. False if a row is missing. */
bool lua_layout_fill(const struct layout_table *table, struct lua_config *config);

/* Holds the layout against the code of the C API. Returns a function that disagrees, or NULL.
 * `checked` is false if the binary has no symbols for those. */
const char *lua_layout_check(struct binary *bin, const struct lua_layout *layout, bool *checked);

/* luaV_execute(); its size is 0 if it is not found. */
struct extent lua_find_interpreter(const struct vm *vm, const struct lua_config *config);

/* Finds the register in which luaV_execute keeps the pc. False if it should have one, but none is
 * found. */
bool lua_find_pc(const struct vm *vm, struct lua_config *config);
