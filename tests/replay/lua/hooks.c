#include "tests/replay/hooks.h"

#include "vm/lua/lua.h"

void replay_layout(const struct layout_table *table, void *config)
{
	lua_layout_fill(table, config);
}
