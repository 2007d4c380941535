#include "tests/replay/hooks.h"

#include "vm/luajit/luajit.h"

void replay_layout(const struct layout_table *table, void *config)
{
	luajit_layout_fill(table, config);
}
