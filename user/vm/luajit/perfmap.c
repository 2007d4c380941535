/* LuaJIT's perf map. */
#include "jit/writers.h"

/* "TRACE_5::app.lua:2" is the fifth trace to be compiled. */
static char *function_name(const char *name)
{
	return jit_name_without_counter(name, "TRACE_");
}

JIT_WRITER(luajit, .program = "luajit*", .library = "libluajit*",
	   .advice = "build LuaJIT with -DLUAJIT_USE_PERFTOOLS", .function_name = function_name);
