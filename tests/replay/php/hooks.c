#include "tests/replay/hooks.h"

#include "vm/php/php.h"

void replay_layout(const struct layout_table *table, void *config)
{
	php_layout_fill(table, &((struct php_config *)config)->layout);
}
