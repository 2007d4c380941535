/* The perf maps of YJIT and ZJIT. */
#include "jit/writers.h"

JIT_WRITER(ruby, .program = "ruby*", .library = "libruby*",
	   .advice = "start ruby with --yjit-perf or --zjit-perf");
