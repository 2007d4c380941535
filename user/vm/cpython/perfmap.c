/* CPython's perf map and jitdump. */
#include "jit/writers.h"

JIT_WRITER(cpython, .program = "python*", .library = "libpython*",
	   .advice = "start python (3.12 or later) with -X perf");
