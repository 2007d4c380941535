/* The USDT probes of Ruby, none of which is used unless --probe maps it.
 *
 * The method probes ask for the name of each method's class. The hidden class that `proc`, `lambda`
 * and a new Enumerator's fiber call into is disguised as an include class, whose name the garbage
 * collector does not mark. After the first collection, the probes read a freed string. */
#include "vm/usdt/known.h"

static const struct usdt_vm probes = {
	.name = "ruby",
	.provider = "ruby",
	.version_symbol = "ruby_version",
	.separator = "#",
	.risky = "*method__*",
	.danger = "Ruby's own probes on methods read freed memory, and can crash it; `calls` and "
		  "`trace` do not use them unless --probe says so",
};

USDT_VM(probes);
