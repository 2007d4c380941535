/* PHP's perf map and jitdump. */
#include "jit/writers.h"

/* "TRACE-5$fib$2" is the fifth trace to be compiled, which starts on line 2. */
static char *function_name(const char *name)
{
	return jit_name_without_counter(name, "TRACE-");
}

JIT_WRITER(php, .program = "php*", .library = "libphp*",
	   .advice = "start php with -d opcache.jit_debug=0x10", .function_name = function_name);
