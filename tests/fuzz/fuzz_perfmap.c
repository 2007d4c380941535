/* The input follows one good line, which makes the file a perf map. */
#include <string.h>

#include "tests/fuzz/jit_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const char line[] = "7f0000001000 40 first\n";

	exercise_jit_file(line, strlen(line), bytes, size);
	return 0;
}
