/* What the adapters of Lua and LuaJIT share: the names of opcodes, metamethods and functions. */
#pragma once

#include "bpf/vm/lua/names.h"
#include "vm/adapter.h"
#include "vm/layout.h"

/* The table's rows that start with `rows` number the metamethods, which are spelled with `prefix`.
 */
void lua_fill_words(const struct layout_table *table, const char *rows, const char *prefix,
		    struct lua_words *words);

/* The name, after `rows`, of the row that starts so and has that value; or NULL. */
const char *lua_row_name(const struct layout_table *table, const char *rows, uint64_t value);

/* The value of the row that is named by both parts. */
bool lua_row(const struct layout_table *table, const char *rows, const char *name, uint64_t *value);

/* The config must start with a struct lua_words. */
const struct frame *lua_describe(struct instance *instance, const struct raw_code *code,
				 struct symbols *symbols);
