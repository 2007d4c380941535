#include "tests/replay/hooks.h"

#include "vm/ruby/ruby.h"

void replay_layout(const struct layout_table *table, void *config)
{
	ruby_layout_fill(table, &((struct ruby_config *)config)->layout);
}
